"""How backends meet on one case: each is checked, and those that pass take turns at the timer."""

import contextlib
import dataclasses
import itertools
import sys
from collections.abc import Callable, Iterator
from typing import Any, Generic, Self, TypeVar

import torch
from tqdm import tqdm

import ops
from dslbench.measure import ceilings, timer
from dslbench.measure.accuracy import CheckError, Error
from dslbench.measure.checker import Checker, Function, tensors_of
from dslbench.measure.faults import failing_alone
from dslbench.measure.series import Series, Verified
from dslbench.measure.settings import Settings
from dslbench.results.names import LOOP, OK, UNSUPPORTED, YARDSTICKS
from dslbench.results.records import AnyRecord, Contender, Errors, Rounds, Search, passed
from ops.shared import tuning
from ops.shared.machine.internals import compile_backwards_like_eager
from ops.shared.tuning.cache import Choice
from ops.shared.tuning.timer import WaitingError, take_turns

AnyContender = TypeVar("AnyContender", bound=Contender)
Outcome = TypeVar("Outcome")
Clock = Callable[[timer.Call, timer.Call], list[float]]


@dataclasses.dataclass(eq=False)
class Entrant(Generic[AnyContender]):
    """A function that has passed its check."""

    record: AnyContender
    function: Function
    checker: Checker
    error: Error
    output: Any
    verified: Verified = dataclasses.field(default_factory=dict)

    @property
    def is_pytorch(self) -> bool:
        return self.record.backend in (ops.BASELINE, *YARDSTICKS)

    def turn(self, clock: Clock) -> list[float]:
        series = Series(self.checker, self.function, self.verified)
        times = clock(series, series.between)
        series.finish(self.error)
        return times

    def note_peak_bytes(self) -> None:
        """A backward's includes its forward pass, and so whatever that keeps for it."""
        room = self.checker.workspace()
        record: Any = self.record  # Only some experiments' records have the field.
        record.peak_bytes = timer.peak_bytes(lambda: self.checker.bind(self.function, room)())


class Contest(Generic[AnyContender]):
    """Two tiers that hold one function are one entrant. On leaving, both get its results."""

    def __init__(self, settings: Settings, keep_outputs: bool = True) -> None:
        self._settings, self._keep_outputs = settings, keep_outputs
        self._entrants: list[Entrant[AnyContender]] = []
        self._twins: list[tuple[AnyContender, AnyContender]] = []

    def __enter__(self) -> Self:
        if not self._settings.interpreted:
            torch.compiler.reset()  # After 8 compilations of one function, Dynamo runs it eagerly.
        return self

    def __exit__(self, *_: object) -> None:
        for entrant in self._entrants:
            if not passed(entrant.record):
                entrant.record.forget_times()
        for twin, entered in self._twins:
            for name in (entered.model_fields_set - twin.model_fields_set) | {"pytorch_ops"}:
                setattr(twin, name, getattr(entered, name))

    @property
    def entrants(self) -> list[Entrant[AnyContender]]:
        return [entrant for entrant in self._entrants if passed(entrant.record)]

    @property
    def rivals(self) -> list[Entrant[AnyContender]]:
        return [entrant for entrant in self.entrants if entrant.record.backend not in YARDSTICKS]

    def enter(self, record: AnyContender, function: Function, checker: Checker) -> None:
        """Make the first call and the check, and note both in `record`."""
        if compiled := record.variant == "compiled":
            function = as_one_graph(function, record.compile_mode)
        for entrant in self._entrants:
            if entrant.function is function and entrant.checker is checker:
                self._twins.append((record, entrant.record))
                return
        with tuning.recorded() as choices:  # A rehearsal may have taken a part of the time.
            seconds = (record.first_call_seconds or 0) + self._first_call(function, checker)
        output, error, found = checker.run(function, compiled)
        record.status, record.first_call_seconds = OK, seconds
        record.error, record.limits = Errors(max=error.max, rms=error.rms), checker.limits
        record.tuning = list(map(_search, choices))
        entrant = Entrant(record, function, checker, error, output if self._keep_outputs else None)
        record.pytorch_ops = [] if entrant.is_pytorch else sorted({*record.pytorch_ops, *found})
        self._entrants.append(entrant)

    def _first_call(self, function: Function, checker: Checker) -> float:
        """In other memory and on other values, so that nothing it keeps helps the checked call."""
        (room := checker.workspace()).load(checker.other_values())
        return timer.wall_seconds(checker.bind(function, room), self._settings.device)

    def each(self, action: Callable[[Entrant[AnyContender]], object]) -> None:
        for entrant in self.entrants:
            with failing_alone(entrant.record):
                action(entrant)

    def cross_check(self, binding: bool) -> None:
        """Record `allclose` between the rivals. Where it is `binding`, the worse of two fails."""
        for entrant in (rivals := self.rivals):
            entrant.record.allclose = {}
        for one, other in itertools.permutations(rivals, 2):
            pairs = zip(tensors_of(one.output), tensors_of(other.output), strict=True)
            name = f"{other.record.backend}/{other.record.variant}"
            close = all(torch.allclose(*pair, rtol=0.01, atol=0.01) for pair in pairs)
            one.record.allclose[name] = close
            if binding and not close:
                worse, better = _by_distance(one, other)
                with failing_alone(worse.record):
                    raise CheckError(
                        f"not allclose(rtol=0.01, atol=0.01) to {better.record.backend}/"
                        f"{better.record.variant}, which is nearer to the reference"
                    )

    def time(self, least_seconds: float = 0, copy: timer.Call | None = None) -> None:
        """By device time, or by elapsed time if PyTorch waits for the GPU and so has none.

        `copy` moves as many bytes as the case must, and takes its turns with the entrants.
        """
        self._time_on_the_device(least_seconds, copy)
        if any(
            one.record.backend == ops.BASELINE and not one.record.samples for one in self.entrants
        ):
            for entrant, rounds in self.rounds(timer.elapsed, self.entrants).items():
                record, on_the_device = entrant.record, entrant.record.samples
                record.forget_times()
                record.samples, record.by_elapsed_time = rounds, True
                if on_the_device:
                    record.device_samples = on_the_device
        for record in (entrant.record for entrant in self.entrants if not entrant.record.samples):
            record.status = UNSUPPORTED
            record.reason = "it waits for the GPU, and so has no device time"

    def time_with_host(self, least_seconds: float = 0) -> None:
        """The elapsed time of every entrant, and the device time of those that have one."""
        self._time_on_the_device(least_seconds)
        if self._settings.interpreted:  # It has the one clock.
            elapsed = {entrant: entrant.record.samples for entrant in self.entrants}
        else:
            elapsed = self.rounds(timer.elapsed, self.entrants)
        for entrant, rounds in elapsed.items():
            entrant.record.elapsed_samples = rounds

    def rounds(
        self, clock: Clock, turns: list[Any], warm_up: int = 1, most: int = sys.maxsize
    ) -> dict[Any, Rounds]:
        """Of entrants or bare calls. One that fails or waits for the GPU drops out."""
        kept, out = min(self._settings.rounds, most), set()
        count = 1 if self._settings.interpreted else warm_up + kept

        def turn(one: Any) -> list[float]:
            if not isinstance(one, Entrant):
                return clock(one, list)
            if one not in out:
                with failing_alone(one.record), contextlib.suppress(WaitingError):
                    return one.turn(clock)
            out.add(one)
            return []

        measured = take_turns({one: one for one in turns}, turn, count)
        return {
            one: [[round(seconds, 9) for seconds in times] for times in own[-kept:]]
            for one, own in measured.items()
            if one not in out
        }

    def _time_on_the_device(self, least_seconds: float, copy: timer.Call | None = None) -> None:
        on_cpu = self._settings.interpreted
        # Finding that a call waits takes seconds, and the loop is timed by the wall clock.
        entrants = [one for one in self.entrants if on_cpu or one.record.backend != LOOP]
        clock = timer.interpreted if on_cpu else timer.on_the_device
        measured = self.rounds(clock, [*entrants, *filter(None, [copy])])
        timed = [entrant for entrant in entrants if entrant in measured]
        for entrant in timed:
            entrant.record.samples = measured[entrant]
            if copy:
                entrant.record.copy_samples = measured[copy]
        too_fast = [one for one in timed if one.record.seconds * ceilings.MARGIN < least_seconds]
        # If PyTorch is too fast as well, it is the case's count of bytes or FLOPs that is too high.
        for entrant in () if any(one.is_pytorch for one in too_fast) else too_fast:
            with failing_alone(entrant.record):
                raise CheckError(
                    f"its {1e6 * entrant.record.seconds:.1f} µs beat this GPU's ceilings, at which "
                    f"the case takes {1e6 * least_seconds:.1f} µs: some of its work is not timed"
                )


def as_one_graph(function: Function, mode: str) -> Function:
    compile_backwards_like_eager()  # Its settings are a part of every graph's key in the caches.
    return torch.compile(function, mode=mode, dynamic=False, fullgraph=True)


def _by_distance(*entrants: Entrant) -> list[Entrant]:
    """The further from the reference first, where the two disagree."""
    outputs = (tensors_of(entrant.output) for entrant in entrants)
    distances = [0.0, 0.0]
    for one, other, wide in zip(*outputs, entrants[0].checker.reference, strict=True):
        apart = ~torch.isclose(one, other, rtol=0.01, atol=0.01)
        for place, output in enumerate((one, other)):
            distances[place] += (output[apart] - wide[apart]).abs().sum().item()
    return list(entrants[:: 1 if distances[0] >= distances[1] else -1])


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
