"""The `ops` experiment: check each operator on every backend, and then time it."""

import functools
import itertools

import torch

import ops
from dslbench import timing
from dslbench.accuracy import CheckError
from dslbench.cases import Case, all_cases
from dslbench.checking import Checker
from dslbench.contest import Contest, Entrant, failing_alone, variants
from dslbench.experiments import Job, failure, labelled, lacking
from dslbench.results import Record
from dslbench.settings import Settings

# The profiler stays attached to the process, and slows every later launch.
LEAVES_TRACES = True


def plan(settings: Settings) -> list[Job]:
    cases = [all_cases()[operator] for operator in settings.operators]
    return [
        Job(case.operator, _entries(case, settings), functools.partial(_measure, settings))
        for case in cases
    ]


def _entries(case: Case, settings: Settings) -> list[Record]:
    identity = {
        "experiment": "ops",
        "task": case.task(_shape(case, settings)),
        "operator": case.operator,
        "size": "quick" if settings.quick else "paper",
        "dtype": settings.dtype or case.dtype,
        "core": case.core,
        "compile_mode": settings.compile_mode,
    }
    return [
        identity | labelled(name) | {"variant": variant}
        for name in settings.backends
        for variant in variants(name, ("tuned", "plain"), settings)
    ]


def _shape(case: Case, settings: Settings) -> tuple[int, ...]:
    return case.quick if settings.quick else case.paper


def _measure(settings: Settings, records: list[Record]) -> list[Record]:
    case, dtype = all_cases()[records[0]["operator"]], getattr(torch, records[0]["dtype"])
    shape = _shape(case, settings)
    inputs = case.inputs(shape, dtype, settings.device, settings.seed)
    checker = Checker(case.operator, inputs, stacked_roundings=dtype in case.stacked_roundings)
    pytorch_checker = checker.given(case.for_pytorch(inputs))

    contest = Contest(settings)
    for record in records:
        with failing_alone(record):
            name, variant = record["backend"], record["variant"]
            if missing := lacking(name, [case.operator]):
                record.update(missing)
            elif name == ops.BASELINE:
                contest.enter(
                    record, ops.get_backend(name).operators[case.operator], pytorch_checker
                )
            else:
                contest.enter(
                    record, ops.get_backend(name, variant).operators[case.operator], checker
                )
    binding = case.dense and dtype == torch.float16 and not settings.quick
    _cross_check(contest.entrants, binding)

    contest.time()
    for entrant in contest.entrants:
        least_bytes = case.least_bytes(shape, inputs, entrant.output)
        entrant.note({"flops": case.flops(*shape), "bytes": least_bytes})
        if not settings.interpreted:
            entrant.note({"ceilings": timing.ceilings(dtype)})
    return records


def _cross_check(entrants: list[Entrant], binding: bool) -> None:
    """Record `allclose` against every other entrant. Where it is `binding`, a DSL must pass it."""
    for entrant in entrants:
        entrant.note({"allclose": {}})
    for one, other in itertools.permutations(entrants, 2):
        close = torch.allclose(one.output, other.output, rtol=0.01, atol=0.01)
        one.records[0]["allclose"][other.name] = close
        if binding and not close and one.records[0]["backend"] != ops.BASELINE:
            one.note(failure(CheckError(f"not allclose(rtol=0.01, atol=0.01) to {other.name}")))
