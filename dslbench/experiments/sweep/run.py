"""Check and time an operator at each shape."""

import functools
from collections.abc import Iterator

import torch

from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import case_named, cases_of
from dslbench.errors import UsageError, one_line
from dslbench.experiments.sweep import SweepOptions, SweepRecord
from dslbench.measure import rehearsals, timer
from dslbench.measure.contest import Contest, Entrant
from dslbench.measure.job import Job
from dslbench.measure.lineup import call_once, enter_all, least_seconds, line_up
from dslbench.measure.memory import least_bytes
from dslbench.measure.settings import Settings
from dslbench.results.names import DIRECTIONS
from ops.shared.binding.catalog import check_call

_NORM_FAMILY = ("fused_add_rms_norm", "poly_norm")


def plan(settings: Settings, options: SweepOptions) -> list[Job]:
    operators = settings.operators if settings.operators_named else _NORM_FAMILY
    return [
        _job(settings, case, shape)
        for case in cases_of(operators, settings.directions)
        for shape in options.shapes or case.sweep_shapes(settings.quick)
    ]


def _job(settings: Settings, case: Case, shape: Shape) -> Job:
    written, axes = "x".join(map(str, shape)), case.axes.split()
    refusal = f"--sweep-shapes {written} does not suit {case.operator}"
    if len(shape) != len(axes):
        refusal += f", whose sizes are {', '.join(axes)}"
        raise UsageError(f"{refusal}; --ops chooses the operators")
    try:
        if not case.reference:  # Or no shared check knows it.
            check_call(case.operator, *case.arguments(_stand_in, *shape), **case.options)
    except (ValueError, RuntimeError) as error:
        raise UsageError(f"{refusal}: {one_line(error)}") from error
    dtype = settings.dtype or case.dtype
    record = SweepRecord(operator=case.name, axes=axes, shape=list(shape), dtype=dtype)
    entries, measure = line_up(record, settings, case=case), functools.partial(_measure, settings)
    name, needed = f"{case.name} {written}", least_bytes(case, shape, dtype)
    ahead = rehearsals.of_cases([(case, shape)], dtype, settings.device, pytorch=True)
    return Job(name, entries, measure, 1, needed, [case.name], ahead)


def _stand_in(*size: int) -> torch.Tensor:
    return torch.zeros(size, device="meta" if size else "cpu")


def _measure(settings: Settings, records: list[SweepRecord]) -> None:
    case, shape = case_named(records[0].operator), tuple(records[0].shape)
    with Contest[SweepRecord](settings) as contest:
        checker = enter_all(contest, records, case, shape, settings)
        contest.cross_check(binding=False)
        contest.time(least_seconds(case, shape, checker))
        if not settings.interpreted:
            contest.each(Entrant.note_peak_bytes)


def calls_to_tune(backend: str) -> Iterator[timer.Call]:
    for case in cases_of(_NORM_FAMILY, DIRECTIONS):
        yield from (functools.partial(call_once, backend, case, shape) for shape in case.sweep)
