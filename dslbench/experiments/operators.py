"""The `ops` experiment: check each operator on every backend, and then time it."""

import functools

from dslbench import timing
from dslbench.cases import Case, all_cases, case_named
from dslbench.checking import tensors_of
from dslbench.contest import line_up
from dslbench.entering import check_all, cross_check
from dslbench.experiments import Job
from dslbench.memory import least_bytes
from dslbench.results import DENSE, FLASH, PAPER, YARDSTICKS, Record, memory_bound
from dslbench.settings import Settings

# The profiler stays attached to the process, and slows every later launch.
LEAVES_TRACES = True


def plan(settings: Settings) -> list[Job]:
    return [
        Job(
            case.name,
            _entries(case, settings),
            functools.partial(_measure, settings, size),
            least_bytes=least_bytes(case, _shape(case, settings), settings.dtype or case.dtype),
        )
        for size in settings.sizes
        for direction in settings.directions
        for case in all_cases(size, direction).values()
        if case.operator in settings.operators
    ]


def _entries(case: Case, settings: Settings) -> list[Record]:
    dtype = settings.dtype or case.dtype
    identity = {
        "experiment": "ops",
        "task": case.task(_shape(case, settings)),
        "operator": case.name,
        "size": "quick" if settings.quick else case.size,
        "dtype": dtype,
        "core": case.core,
        "compile_mode": settings.compile_mode,
    }
    yardsticks = [DENSE] if case.dense_counterpart else []
    if case.flash and dtype != "float32" and not settings.interpreted:
        yardsticks.append(FLASH)
    return [identity | row for row in line_up(settings, ["tuned", "plain"], yardsticks, case)]


def _shape(case: Case, settings: Settings) -> tuple[int, ...]:
    return case.quick if settings.quick else case.full


def _measure(settings: Settings, size: str, records: list[Record]) -> list[Record]:
    case = case_named(records[0]["operator"], size)
    shape = _shape(case, settings)
    contest, checker = check_all(settings, case, shape, records)
    rivals = [one for one in contest.entrants if one.records[0]["backend"] not in YARDSTICKS]
    at_paper_size = records[0]["size"] == PAPER
    in_float16 = records[0]["dtype"] == "float16"
    dense = not (case.sparse or case.candidates)
    cross_check(rivals, binding=in_float16 and at_paper_size and dense)

    work: Record = {
        "flops": case.flops(*shape),
        "bytes": case.least_bytes(shape, tuple(checker.args), tensors_of(checker.reference)),
    }
    if not settings.interpreted:
        work["ceilings"] = timing.ceilings(checker.dtype)
    copied = not settings.interpreted and memory_bound(work) and not case.sparse
    contest.time(copy=timing.copy_of(work["bytes"]) if copied else None)
    for entrant in rivals:
        entrant.note(work)
    return records
