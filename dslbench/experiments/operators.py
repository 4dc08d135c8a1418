"""The `ops` experiment: check each operator on every backend, and then time it."""

import functools
import itertools

import torch

import ops
from dslbench import timing
from dslbench.accuracy import CheckError
from dslbench.cases import Case, all_cases
from dslbench.checking import Checker, tensors_of
from dslbench.contest import Contest, Entrant, failing_alone, line_up
from dslbench.experiments import Job, failure, lacking
from dslbench.results import DENSE, PAPER, Record, memory_bound
from dslbench.settings import Settings

# The profiler stays attached to the process, and slows every later launch.
LEAVES_TRACES = True


def plan(settings: Settings) -> list[Job]:
    cases = [case for size in settings.sizes for case in all_cases(size).values()]
    return [
        Job(
            case.operator,
            _entries(case, settings),
            functools.partial(_measure, settings, case.size),
        )
        for case in cases
        if case.operator in settings.operators
    ]


def _entries(case: Case, settings: Settings) -> list[Record]:
    identity = {
        "experiment": "ops",
        "task": case.task(_shape(case, settings)),
        "operator": case.operator,
        "size": "quick" if settings.quick else case.size,
        "dtype": settings.dtype or case.dtype,
        "core": case.core,
        "compile_mode": settings.compile_mode,
    }
    rows = line_up(settings, ["tuned", "plain"], dense=case.dense_counterpart is not None)
    return [identity | row for row in rows]


def _shape(case: Case, settings: Settings) -> tuple[int, ...]:
    return case.quick if settings.quick else case.full


def _measure(settings: Settings, size: str, records: list[Record]) -> list[Record]:
    case, dtype = all_cases(size)[records[0]["operator"]], getattr(torch, records[0]["dtype"])
    shape = _shape(case, settings)
    inputs = case.inputs(shape, dtype, settings.device, settings.seed)
    checker = Checker(case.operator, inputs, case.options, dtype in case.stacked_roundings)

    contest = Contest(settings)
    for record in records:
        with failing_alone(record):
            _enter(contest, record, case, checker)
    rivals = [entrant for entrant in contest.entrants if entrant.records[0]["backend"] != DENSE]
    at_paper_size = records[0]["size"] == PAPER
    _cross_check(rivals, binding=dtype == torch.float16 and at_paper_size and not case.sparse)

    work: Record = {
        "flops": case.flops(*shape),
        "bytes": case.least_bytes(shape, inputs, tensors_of(checker.reference)),
    }
    if not settings.interpreted:
        work["ceilings"] = timing.ceilings(dtype)
    copied = not settings.interpreted and memory_bound(work) and not case.sparse
    contest.time(copy=timing.copy_of(work["bytes"]) if copied else None)
    for entrant in rivals:
        entrant.note(work)
    return records


def _enter(contest: Contest, record: Record, case: Case, checker: Checker) -> None:
    name, operator, inputs = record["backend"], case.operator, tuple(checker.args)
    if name == DENSE and case.dense_counterpart:
        contest.enter(record, case.dense_counterpart, Checker(case.dense_counterpart, inputs))
    elif missing := lacking(name, [operator]):
        record.update(missing)
    elif name == ops.BASELINE:
        function = ops.get_backend(name).operators[operator]
        contest.enter(record, function, checker.given(case.for_pytorch(inputs)))
    else:
        contest.enter(record, ops.get_backend(name, record["variant"]).operators[operator], checker)


def _cross_check(entrants: list[Entrant], binding: bool) -> None:
    """Record `allclose` against every other entrant. Where it is `binding`, a DSL must pass it."""
    for entrant in entrants:
        entrant.note({"allclose": {}})
    for one, other in itertools.permutations(entrants, 2):
        pairs = zip(tensors_of(one.output), tensors_of(other.output), strict=True)
        close = all(torch.allclose(*pair, rtol=0.01, atol=0.01) for pair in pairs)
        one.records[0]["allclose"][other.name] = close
        if binding and not close and one.records[0]["backend"] != ops.BASELINE:
            one.note(failure(CheckError(f"not allclose(rtol=0.01, atol=0.01) to {other.name}")))
