"""The `ops` experiment: check each operator on every backend, and then time it."""

import dataclasses
import functools
import itertools
from collections.abc import Callable

import torch
from torch import Tensor

import ops
from dslbench import timing
from dslbench.accuracy import CheckError
from dslbench.cases import Case, all_cases
from dslbench.checking import Checker
from dslbench.experiments import Job, failure, labelled, unsupported
from dslbench.results import Record
from dslbench.settings import Settings
from ops.shared import tuning

# The profiler stays attached to the process, and slows every later launch.
LEAVES_TRACES = True


@dataclasses.dataclass
class _Entrant:
    """A function that has passed its check. Two tiers that share one are one entrant."""

    function: Callable[..., Tensor]
    output: Tensor
    records: list[Record]

    @property
    def name(self) -> str:
        return f"{self.records[0]['backend']}/{self.records[0]['variant']}"

    def note(self, fields: Record) -> None:
        for record in self.records:
            record.update(fields)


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
    modes = ("eager",) if settings.interpreted else ("eager", "compiled")
    return [
        identity | labelled(name) | {"variant": variant}
        for name in settings.backends
        for variant in (modes if name == ops.BASELINE else ("tuned", "plain"))
    ]


def _shape(case: Case, settings: Settings) -> tuple[int, ...]:
    return case.quick if settings.quick else case.paper


def _measure(settings: Settings, records: list[Record]) -> list[Record]:
    case, dtype = all_cases()[records[0]["operator"]], getattr(torch, records[0]["dtype"])
    shape = _shape(case, settings)
    inputs = case.inputs(shape, dtype, settings.device, settings.seed)
    checker = Checker(case.operator, inputs, stacked_roundings=dtype in case.stacked_roundings)

    entrants: list[_Entrant] = []
    for record in records:
        try:
            _enter(record, entrants, checker, settings)
        except Exception as error:
            record.update(failure(error))
    _cross_check(entrants, binding=dtype == torch.float16 and not settings.quick)

    entrants = [entrant for entrant in entrants if entrant.records[0]["status"] == "ok"]
    calls = {entrant.name: functools.partial(entrant.function, *inputs) for entrant in entrants}
    times = timing.time_calls(calls, settings.device)
    for entrant in entrants:
        work = {"flops": case.flops(*shape), "bytes": case.least_bytes(inputs, entrant.output)}
        entrant.note(times[entrant.name] | work)
        if not settings.interpreted:
            entrant.note({"ceilings": timing.ceilings(dtype)})
    return records


def _enter(record: Record, entrants: list[_Entrant], checker: Checker, settings: Settings) -> None:
    """Make the first call and the check, and add the record to `entrants` if it passes."""
    function = _function(record, settings)
    if function is None:
        record.update(unsupported(f"{record['backend']} has no {record['operator']}"))
        return
    for twin in entrants:
        if twin.function is function:
            record.update(twin.records[0] | record)
            twin.records.append(record)
            return
    # The checked call comes second, so that it sees no output that a tuning trial has left.
    args, kwargs = checker.fresh_arguments()
    with tuning.recorded() as choices:
        first_call = timing.wall_seconds(lambda: function(*args, **kwargs), settings.device)
    output, error = checker.run(function, compiled=record["variant"] == "compiled")
    record.update(
        status="ok",
        error={"max": error.max, "rms": error.rms},
        limits=checker.limits._asdict(),
        first_call_seconds=first_call,
        tuning=[dataclasses.asdict(choice) for choice in choices],
    )
    entrants.append(_Entrant(function, output, [record]))


def _function(record: Record, settings: Settings) -> Callable[..., Tensor] | None:
    variant = record["variant"]
    backend = ops.get_backend(record["backend"], variant if variant in ops.TIERS else "tuned")
    function = backend.operators.get(record["operator"])
    if function is None or variant != "compiled":
        return function
    torch.compiler.reset()  # After 8 compilations of one function, Dynamo runs it eagerly.
    return torch.compile(function, mode=settings.compile_mode, dynamic=False, fullgraph=True)


def _cross_check(entrants: list[_Entrant], binding: bool) -> None:
    """Record `allclose` against every other entrant. Where it is `binding`, a DSL must pass it."""
    for entrant in entrants:
        entrant.note({"allclose": {}})
    for one, other in itertools.permutations(entrants, 2):
        close = torch.allclose(one.output, other.output, rtol=0.01, atol=0.01)
        one.records[0]["allclose"][other.name] = close
        if binding and not close and one.records[0]["backend"] != ops.BASELINE:
            one.note(failure(CheckError(f"not allclose(rtol=0.01, atol=0.01) to {other.name}")))
