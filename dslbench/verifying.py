"""`dslbench check`: the correctness checks alone, with the edge cases."""

import contextlib
import itertools
from collections.abc import Iterator

import torch

import ops
from dslbench import backends
from dslbench.cases import Case, all_cases, case_named
from dslbench.checking import Checker
from dslbench.contest import failing_alone
from dslbench.edges import edge_cases
from dslbench.errors import UsageError
from dslbench.results import DTYPES, PAPER, Record, faulty
from dslbench.settings import Scope
from dslbench.worker import FaultError, Worker
from ops.shared import tuning


def verify(scope: Scope, timeout: int) -> bool:
    """Print a line for each operator of each backend. Return whether nothing failed."""
    pairs = [
        (case.name, name)
        for direction in scope.directions
        for case in all_cases(PAPER, direction).values()
        if case.operator in scope.operators
        for name in case.candidates or scope.backends
        if case.candidates or case.operator in ops.get_backend(name).operators
    ]
    if not pairs:
        raise UsageError("no backend of --backends has an operator of --ops; see `dslbench list`")
    worker, failures = Worker(scope, scope.device, timeout), len(scope.unavailable)
    try:
        for operator, name in pairs:
            try:
                outcomes = worker.call(_check, scope, operator, name)
            except FaultError as fault:
                outcomes = [{"task": fault.culprit or "all checks"} | fault.outcome]
            print(_summary(f"{operator} on {name}", outcomes), flush=True)
            failures += sum(map(faulty, outcomes))
    finally:
        worker.abort()
        worker.stop()
    print(f"{failures} failed" if failures else "Every check passed")
    return not failures


def _summary(subject: str, outcomes: list[Record]) -> str:
    statuses = [outcome["status"] for outcome in outcomes]
    if set(statuses) == {"unsupported"}:
        return f"{subject}: unsupported: {outcomes[0]['reason']}"
    counts = ", ".join(f"{statuses.count(status)} {status}" for status in dict.fromkeys(statuses))
    others = (outcome for outcome in outcomes if outcome["status"] != "ok")
    details = ("  {status}: {task}: {reason}".format(**outcome) for outcome in others)
    return "\n".join([f"{subject}: {counts}", *details])


def _check(scope: Scope, operator: str, name: str) -> list[Record]:
    case = case_named(operator)
    if case.candidates:
        functions = {case.candidates[name]: ""}
    else:  # Where there is no tuned path, both tiers hold one function.
        tiers = backends.tiers(name)[::-1]
        functions = {ops.get_backend(name, tier).operators[case.operator]: tier for tier in tiers}
    outcomes = []
    for title, checker in _calls(case, scope):
        for function, tier in functions.items():
            outcome = {"task": f"{tier}, " * (len(functions) > 1) + title, "status": "ok"}
            with failing_alone(outcome), _without_a_search(scope):
                checker.run(function)
            outcomes.append(outcome)

    checker = case.checker(case.quick, _dtypes(case, scope)[0], scope.device)
    for function, tier in functions.items():
        # The interpreter ignores warps and stages.
        ignored = ("num_warps", "num_stages") if scope.interpreted else ()
        for place in tuning.each_candidate(ignored):
            title = f"{tier}, " * (len(functions) > 1) + f"tuning candidate {place + 1}"
            with failing_alone(outcome := {"task": title, "status": "ok"}):
                checker.run(function)
            outcomes.append(outcome)
    return outcomes


def _dtypes(case: Case, scope: Scope) -> list[torch.dtype]:
    names = [scope.dtype] if scope.dtype else dict.fromkeys([case.dtype, *DTYPES])
    return [getattr(torch, name) for name in names]


def _calls(case: Case, scope: Scope) -> Iterator[tuple[str, Checker]]:
    dtypes = _dtypes(case, scope)
    shapes = [case.quick] if scope.interpreted else [case.quick, case.full]
    for shape, dtype in itertools.product(shapes, dtypes):
        yield f"{shape} in {dtype}", case.checker(shape, dtype, scope.device)
    yield from edge_cases(case, dtypes[0], scope.device)


def _without_a_search(scope: Scope) -> contextlib.AbstractContextManager[None]:
    if scope.interpreted:
        return contextlib.nullcontext()
    return tuning.forced(lambda tuner, arguments: tuner.candidates(arguments)[0])
