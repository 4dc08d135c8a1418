"""Let each language that has a search of its own run it, and time both winners in turns."""

import functools
from typing import Any

import torch

import ops
from dslbench.cases.case import Shape
from dslbench.cases.catalog import all_cases, case_named
from dslbench.errors import UsageError
from dslbench.experiments.search import OWN, SHARED, SearchOptions, SearchRecord
from dslbench.measure import backends
from dslbench.measure.checker import Function
from dslbench.measure.contest import Contest
from dslbench.measure.faults import failing_alone
from dslbench.measure.job import Job
from dslbench.measure.lineup import least_seconds
from dslbench.measure.memory import least_bytes
from dslbench.measure.settings import Settings
from dslbench.measure.trials import checker_for
from dslbench.results.names import PAPER
from ops.shared import tuning

_USUAL = ("mm", "rms_norm", "scaled_dot_product_attention", "softmax")


def plan(settings: Settings, options: SearchOptions) -> list[Job]:
    names = [name for name in settings.backends if hasattr(ops.package_of(name), "own_search")]
    if not names:
        raise UsageError("search needs a backend that has a search of its own, as helion does")
    # Another operator's launch may size a buffer by its configuration, which a search would drop.
    core = [name for name, case in all_cases().items() if case.core and not case.candidates]
    chosen = [x for x in core if x in (settings.operators if settings.operators_named else _USUAL)]
    if not chosen:
        raise UsageError(f"search needs one of {', '.join(core)} in --ops")
    return [_job(settings, options, operator, names) for operator in chosen]


def _job(settings: Settings, options: SearchOptions, operator: str, names: list[str]) -> Job:
    case = case_named(operator)
    size, shape = ("quick", case.quick) if settings.quick else (PAPER, case.full)
    dtype = settings.dtype or case.dtype
    shared = SearchRecord(operator=operator, size=size, dtype=dtype, search=SHARED)
    cases = shared, shared.but(search=OWN, limit_seconds=options.seconds)
    entries = [
        x for one in cases for x in backends.by_tier(one, names) if x.variant in options.tiers
    ]
    measure = functools.partial(_measure, settings, shape)
    return Job(operator, entries, measure, 1, least_bytes(case, shape, dtype), [operator])


def _measure(settings: Settings, shape: Shape, records: list[SearchRecord]) -> None:
    case, dtype = case_named(records[0].operator), getattr(torch, records[0].dtype)
    checker = checker_for(case, shape, dtype, settings.device, settings.seed)
    with Contest[SearchRecord](settings, keep_outputs=False) as contest:
        for record in records:
            with failing_alone(record):
                backend = backends.require(record.backend, [case.operator], record.variant)
                function = backend.operators[case.operator]
                if record.search == OWN:
                    function = _searching(record.backend, function, record.limit_seconds)
                contest.enter(record, function, checker)
        contest.time(least_seconds(case, shape, checker))


@functools.cache  # Two tiers that hold one function search once.
def _searching(backend: str, function: Function, seconds: int | None) -> Function:
    own_search = ops.package_of(backend).own_search

    def call(*arguments: Any) -> Any:
        # A forced tuner searches nothing, and no plan replays its own winner's kernel.
        with tuning.forced(tuning.likeliest), own_search(seconds):
            return function(*arguments)

    return call
