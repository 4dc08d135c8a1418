"""Check each operator on every backend, and then time it."""

import functools
import itertools
from collections.abc import Iterator

import torch

import ops
from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import all_cases, case_named, cases_of
from dslbench.errors import UsageError
from dslbench.experiments.ops import Ceilings, OperatorRecord, SizeOptions
from dslbench.measure import timer
from dslbench.measure.checker import checker_for, tensors_of
from dslbench.measure.contest import Contest
from dslbench.measure.job import Job
from dslbench.measure.lineup import call_once, enter_all, line_up
from dslbench.measure.memory import least_bytes
from dslbench.measure.settings import Settings
from dslbench.results.names import BACKWARD, DENSE, DIRECTIONS, FLASH, PAPER, SIZES


def plan(settings: Settings, options: SizeOptions) -> list[Job]:
    sizes = [PAPER] if settings.quick else sorted(options.sizes, key=SIZES.index)
    cases = [c for size in sizes for c in cases_of(settings.operators, settings.directions, size)]
    if not cases:
        kinds = itertools.product(sizes, settings.directions)
        known = ", ".join(sorted({operator for kind in kinds for operator in all_cases(*kind)}))
        what = "backward cases" if settings.directions == (BACKWARD,) else "cases"
        found = f"{what} only of {known}" if known else f"no {what}"
        raise UsageError(f"--sizes {' '.join(sizes)} has {found}")
    return [_job(settings, case, case.quick if settings.quick else case.full) for case in cases]


def _job(settings: Settings, case: Case, shape: Shape) -> Job:
    dtype, size = settings.dtype or case.dtype, "quick" if settings.quick else case.size
    task = case.task(shape)
    record = OperatorRecord(task=task, operator=case.name, size=size, dtype=dtype, core=case.core)
    yardsticks = [DENSE] if case.dense_counterpart else []
    if case.flash and dtype != "float32" and not settings.interpreted:
        yardsticks.append(FLASH)
    entries = line_up(record, settings, ["tuned", "plain"], yardsticks, case)
    measure = functools.partial(_measure, settings, case.size, shape)
    return Job(case.name, entries, measure, least_bytes=least_bytes(case, shape, dtype))


def _measure(settings: Settings, size: str, shape: Shape, records: list[OperatorRecord]) -> None:
    case, dtype = case_named(records[0].operator, size), getattr(torch, records[0].dtype)
    checker = checker_for(case, shape, dtype, settings.device, settings.seed)
    flops = case.flops(*shape)
    moved = case.moved_bytes(shape, dtype.itemsize, checker.args, tensors_of(checker.reference))
    with Contest[OperatorRecord](settings) as contest:
        enter_all(contest, records, case, checker)
        dense = not (case.sparse or case.candidates)
        contest.cross_check(binding=dense and dtype == torch.float16 and records[0].size == PAPER)
        for entrant in contest.rivals:
            entrant.record.flops, entrant.record.bytes = flops, moved
        if settings.interpreted:
            contest.time()
            return
        rates = {"bytes_per_second": timer.bandwidth(), "flops_per_second": timer.peak_flops(dtype)}
        ceilings = Ceilings(**rates)
        for entrant in contest.rivals:
            entrant.record.ceilings = ceilings
        copied = ceilings.memory_bound(moved, flops) and not case.sparse
        contest.time(copy=timer.copy_of(moved) if copied else None)
        host_seconds = timer.host_seconds(contest.calls(), settings.rounds)
        kernels = timer.kernel_names(contest.calls())
        for record in (entrant.record for entrant in contest.entrants):
            record.host_seconds, record.kernels = host_seconds[record.key], kernels[record.key]


def calls_to_tune(backend: str) -> Iterator[timer.Call]:
    for size, direction in itertools.product(SIZES, DIRECTIONS):
        for case, tier in itertools.product(all_cases(size, direction).values(), ops.TIERS):
            yield functools.partial(call_once, backend, case, case.full, tier)
