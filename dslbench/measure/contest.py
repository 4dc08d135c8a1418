"""How backends meet on one case: each is checked, and those that pass take turns at the timer."""

import dataclasses
import itertools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, Generic, TypeVar

import torch
from tqdm import tqdm

import ops
from dslbench.measure import blame, timer
from dslbench.measure.accuracy import CheckError
from dslbench.measure.checker import Checker, tensors_of
from dslbench.measure.faults import failing_alone, status_of
from dslbench.measure.settings import Settings
from dslbench.results.names import LOOP, OK, UNSUPPORTED, YARDSTICKS
from dslbench.results.records import AnyRecord, Contender, Errors, Search, passed
from ops.shared import tuning
from ops.shared.tuning.cache import Choice
from ops.shared.tuning.timer import take_turns

AnyContender = TypeVar("AnyContender", bound=Contender)
Outcome = TypeVar("Outcome")


@dataclasses.dataclass
class Entrant(Generic[AnyContender]):
    """A function that has passed its check."""

    record: AnyContender
    function: Callable[..., Any]
    args: Sequence[Any]
    call: timer.Call
    output: Any


class Contest(Generic[AnyContender]):
    """Two tiers that hold one function are one entrant. On leaving, both get its results."""

    def __init__(self, settings: Settings, keep_outputs: bool = True) -> None:
        self._settings, self._keep_outputs = settings, keep_outputs
        self._entrants: list[Entrant[AnyContender]] = []
        self._twins: list[tuple[AnyContender, AnyContender]] = []

    def __enter__(self) -> "Contest[AnyContender]":
        if not self._settings.interpreted:
            torch.compiler.reset()  # After 8 compilations of one function, Dynamo runs it eagerly.
        return self

    def __exit__(self, *_: object) -> None:
        for twin, entered in self._twins:
            for name in entered.model_fields_set - twin.model_fields_set:
                setattr(twin, name, getattr(entered, name))

    @property
    def entrants(self) -> list[Entrant[AnyContender]]:
        return [entrant for entrant in self._entrants if passed(entrant.record)]

    @property
    def rivals(self) -> list[Entrant[AnyContender]]:
        return [entrant for entrant in self.entrants if entrant.record.backend not in YARDSTICKS]

    def enter(self, record: AnyContender, function: Callable[..., Any], checker: Checker) -> None:
        """Make the first call and the check, and note both in `record`."""
        if compiled := record.variant == "compiled":
            mode = record.compile_mode
            function = torch.compile(function, mode=mode, dynamic=False, fullgraph=True)
        for entrant in self._entrants:
            if entrant.function is function and entrant.args is checker.args:
                self._twins.append((record, entrant.record))
                return
        # The checked call comes second, so that it sees no output that a tuning trial has left.
        args, kwargs = checker.fresh_arguments()
        first_call = checker.bind(function, args, kwargs)
        with tuning.recorded() as choices:
            seconds = timer.wall_seconds(first_call, self._settings.device)
        output, error = checker.run(function, compiled)
        record.status, record.first_call_seconds = OK, seconds
        record.error, record.limits = Errors(max=error.max, rms=error.rms), checker.limits
        record.tuning = list(map(_search, choices))
        call = checker.bind(function, checker.args, kwargs)
        kept = output if self._keep_outputs else None
        self._entrants.append(Entrant(record, function, checker.args, call, kept))

    def cross_check(self, binding: bool) -> None:
        """Record `allclose` between the rivals. Where it is `binding`, a DSL must pass it."""
        for entrant in (rivals := self.rivals):
            entrant.record.allclose = {}
        for one, other in itertools.permutations(rivals, 2):
            pairs = zip(tensors_of(one.output), tensors_of(other.output), strict=True)
            name = f"{other.record.backend}/{other.record.variant}"
            close = all(torch.allclose(*pair, rtol=0.01, atol=0.01) for pair in pairs)
            one.record.allclose[name] = close
            if binding and not close and one.record.backend != ops.BASELINE:
                error = CheckError(f"not allclose(rtol=0.01, atol=0.01) to {name}")
                one.record.status, one.record.reason = status_of(error)

    def time(self, copy: timer.Call | None = None) -> None:
        """`copy` moves as many bytes as the case must, and takes its turns with the entrants."""
        self._time_on_the_device(copy)
        for record in (entrant.record for entrant in self.entrants if not entrant.record.samples):
            record.status = UNSUPPORTED
            record.reason = "it waits for the GPU, and so has no device time"

    def time_with_host(self) -> None:
        """The elapsed time of every entrant, and the device time of those that have one."""
        self._time_on_the_device()
        if self._settings.interpreted:  # It has the one clock.
            elapsed = {one.record.planned_key: one.record.samples for one in self.entrants}
        else:
            elapsed = timer.elapsed_rounds(self.calls(), self._settings.rounds)
        for entrant in self.entrants:
            entrant.record.elapsed_samples = elapsed[entrant.record.planned_key]

    def calls(self) -> dict[str, timer.Call]:
        return {entrant.record.planned_key: entrant.call for entrant in self.entrants}

    def _time_on_the_device(self, copy: timer.Call | None = None) -> None:
        timed = {one.record.planned_key: one for one in self.entrants if not self._waits(one)}
        calls = {key: one.call for key, one in timed.items()} | ({"copy": copy} if copy else {})
        samples = timer.device_rounds(calls, self._settings.device, self._settings.rounds)
        for key, entrant in timed.items():
            entrant.record.samples = samples[key]
            if copy:
                entrant.record.copy_samples = samples["copy"]

    def _waits(self, entrant: Entrant[AnyContender]) -> bool:
        if self._settings.interpreted:
            return False
        # Finding that a call waits takes seconds, and the loop is timed by the wall clock.
        with blame.turn_of(entrant.record.planned_key):
            return entrant.record.backend == LOOP or timer.waits(entrant.call)


def _search(choice: Choice) -> Search:
    return Search(
        kernel=choice.bucket.kernel,
        config=choice.config,
        candidates_tried=choice.candidates_tried,
        search_seconds=choice.search_seconds,
        from_cache=choice.origin != "search",
        shipped=choice.origin == "shipped",
    )


def long_turns(
    records: list[AnyRecord], run: Callable[[AnyRecord], Outcome], rounds: int
) -> Iterator[tuple[AnyRecord, list[Outcome]]]:
    """Call `run(record)` in turns. Yield the records that never failed, with their outcomes."""
    entrants = {record.backend: record for record in records if passed(record)}
    outcomes: dict[str, list[Outcome]] = {backend: [] for backend in entrants}

    def turn(record: AnyRecord) -> None:
        if passed(record):
            with failing_alone(record):
                outcomes[record.backend].append(run(record))
        bar.update()

    with tqdm(total=rounds * len(entrants), unit="turn", leave=False, position=1) as bar:
        take_turns(entrants, turn, rounds)
    yield from ((record, outcomes[name]) for name, record in entrants.items() if passed(record))
