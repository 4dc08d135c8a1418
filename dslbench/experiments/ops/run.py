"""Check each operator on every backend, and then time it."""

import functools
import itertools
import statistics
from collections.abc import Iterator

import torch

import ops
from dslbench.cases.case import Case, Shape
from dslbench.cases.catalog import all_cases, case_named, cases_of
from dslbench.errors import UsageError
from dslbench.experiments.ops import Ceilings, OperatorRecord, SizeOptions
from dslbench.measure import backends, rehearsals, streams, timer
from dslbench.measure.ceilings import bandwidth, copy_of, peak_flops
from dslbench.measure.contest import Contest, Entrant
from dslbench.measure.job import Job
from dslbench.measure.lineup import call_once, enter_all, least_seconds, line_up
from dslbench.measure.memory import least_bytes
from dslbench.measure.settings import Settings
from dslbench.results.names import BACKWARD, DENSE, DIRECTIONS, FLASH, MODELS, PAPER, SIZES
from ops.shared.planning import unplanned

_HOST_ROUNDS = 5


def plan(settings: Settings, options: SizeOptions) -> list[Job]:
    sizes = [PAPER] if settings.quick else sorted(options.sizes, key=SIZES.index)
    cases = [c for size in sizes for c in cases_of(settings.operators, settings.directions, size)]
    if not cases:
        kinds = itertools.product(sizes, settings.directions)
        known = ", ".join(
            sorted({one.operator for kind in kinds for one in all_cases(*kind).values()})
        )
        what = "backward cases" if settings.directions == (BACKWARD,) else "cases"
        found = f"{what} only of {known}" if known else f"no {what}"
        raise UsageError(f"--sizes {' '.join(sizes)} has {found}")
    return [_job(settings, options, case) for case in cases]


def _job(settings: Settings, options: SizeOptions, case: Case) -> Job:
    shape = case.quick if settings.quick else case.full
    dtype, size = settings.dtype or case.dtype, "quick" if settings.quick else case.size
    task = case.task(shape)
    record = OperatorRecord(task=task, operator=case.name, size=size, dtype=dtype, core=case.core)
    if case.call:
        record.call = case.call
    yardsticks = [DENSE] if case.dense_counterpart else []
    if case.flash and dtype != "float32" and not settings.interpreted:
        yardsticks.append(FLASH)
    wanted = options.models_tiers if case.size == MODELS else ops.TIERS
    tiers = [tier for tier in ("tuned", "plain") if tier in wanted]
    entries = line_up(record, settings, tiers, yardsticks, case)
    measure = functools.partial(_measure, settings, case.size, shape)
    needed = least_bytes(case, shape, dtype)
    ahead = rehearsals.of_cases([(case, shape)], dtype, settings.device, pytorch=True)
    return Job(record.name, entries, measure, 1, needed, [case.name], ahead)


def _measure(settings: Settings, size: str, shape: Shape, records: list[OperatorRecord]) -> None:
    case, dtype = (
        case_named(records[0].operator, size, records[0].call),
        getattr(torch, records[0].dtype),
    )
    with Contest[OperatorRecord](settings) as contest:
        checker = enter_all(contest, records, case, shape, settings)
        dense = not (case.sparse or case.candidates)
        contest.cross_check(binding=dense and dtype == torch.float16 and records[0].size == PAPER)
        flops = case.flops(*shape)
        moved = case.moved_bytes(shape, dtype.itemsize, checker.args, checker.reference)
        for entrant in contest.rivals:
            entrant.record.flops, entrant.record.bytes = flops, moved
        if settings.interpreted:
            contest.time()
            return
        most = Ceilings(bytes_per_second=bandwidth(), flops_per_second=peak_flops(dtype))
        for entrant in contest.rivals:
            entrant.record.ceilings = most
        copy = copy_of(moved) if most.memory_bound(moved, flops) and not case.sparse else None
        contest.time(least_seconds(case, shape, checker), copy)
        _time_the_host(contest, min(settings.rounds // 2, _HOST_ROUNDS))
        contest.each(_note_kernels)


def _time_the_host(contest: Contest[OperatorRecord], count: int) -> None:
    def medians(entrants: list[Entrant[OperatorRecord]]) -> Iterator[tuple[OperatorRecord, float]]:
        for entrant, rounds in contest.rounds(timer.on_the_host, entrants, 0, count).items():
            yield entrant.record, statistics.median(seconds for (seconds,) in rounds)

    for record, seconds in medians(contest.entrants):
        record.host_seconds = seconds
    planned = [one for one in contest.entrants if backends.is_planned(one.record.backend)]
    with unplanned():
        for record, seconds in medians(planned):
            record.unplanned_host_seconds = seconds


def _note_kernels(entrant: Entrant[OperatorRecord]) -> None:
    call = entrant.checker.bind(entrant.function, entrant.checker.workspace())
    entrant.record.kernels = streams.kernels_of(call)


def calls_to_tune(backend: str) -> Iterator[timer.Call]:
    for size, direction in itertools.product(SIZES, DIRECTIONS):
        for case, tier in itertools.product(all_cases(size, direction).values(), ops.TIERS):
            yield functools.partial(call_once, backend, case, case.full, tier)
