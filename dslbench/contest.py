"""How backends meet on one case: each is checked, and those that pass take turns at the timer."""

import dataclasses
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any, TypeVar

import torch
from torch import Tensor
from tqdm import tqdm

import ops
from dslbench import backends, blame, devices, timing
from dslbench.cases import Case
from dslbench.checking import Checker
from dslbench.experiments import labelled, lacking, outcome_of, unsupported
from dslbench.results import DENSE, FLASH, LOOP, Record, entry_key, passed
from dslbench.settings import Settings
from ops.shared import tuning
from ops.shared.tuning.cache import Choice
from ops.shared.tuning.timer import take_turns

Outcome = TypeVar("Outcome")


@dataclasses.dataclass
class Entrant:
    """A function that has passed its check. Two tiers that share one are one entrant."""

    function: Callable[..., Tensor]
    args: Sequence[Any]
    call: timing.Call
    output: Any
    records: list[Record]

    @property
    def name(self) -> str:
        return f"{self.records[0]['backend']}/{self.records[0]['variant']}"

    @property
    def key(self) -> str:
        return entry_key(self.records[0])

    def note(self, fields: Record) -> None:
        for record in self.records:
            record.update(fields)


class Contest:
    def __init__(self, settings: Settings, keep_outputs: bool = True) -> None:
        self._settings, self._keep_outputs = settings, keep_outputs
        self._entrants: list[Entrant] = []
        if not settings.interpreted:
            torch.compiler.reset()  # After 8 compilations of one function, Dynamo runs it eagerly.

    @property
    def entrants(self) -> list[Entrant]:
        return [entrant for entrant in self._entrants if passed(entrant.records[0])]

    def enter(self, record: Record, function: Callable[..., Tensor], checker: Checker) -> None:
        """Make the first call and the check, and note both in `record`."""
        if compiled := record["variant"] == "compiled":
            mode = self._settings.compile_mode
            function = torch.compile(function, mode=mode, dynamic=False, fullgraph=True)
        for twin in self._entrants:
            if twin.function is function and twin.args is checker.args:
                record.update(twin.records[0] | record)
                twin.records.append(record)
                return
        # The checked call comes second, so that it sees no output that a tuning trial has left.
        args, kwargs = checker.fresh_arguments()
        first_call = checker.bind(function, args, kwargs)
        with tuning.recorded() as choices:
            seconds = timing.wall_seconds(first_call, self._settings.device)
        output, error = checker.run(function, compiled)
        record.update(
            status="ok",
            error={"max": error.max, "rms": error.rms},
            limits=checker.limits._asdict(),
            first_call_seconds=seconds,
            tuning=list(map(_describe, choices)),
        )
        call = checker.bind(function, checker.args, kwargs)
        kept = output if self._keep_outputs else None
        self._entrants.append(Entrant(function, checker.args, call, kept, [record]))

    def time(self, copy: timing.Call | None = None, overheads: bool = True) -> None:
        """`copy` moves as many bytes as the case must, and takes its turns with the entrants."""
        timed = self._with_device_time()
        for entrant in self.entrants:
            if entrant.key not in timed:
                entrant.note(unsupported("it waits for the GPU, and so has no device time"))
        timed |= {"copy": copy} if copy else {}
        times = timing.time_calls(timed, self._settings.device, self._settings.rounds, overheads)
        for entrant in self.entrants:
            entrant.note(times[entrant.key])
            if copy:
                entrant.note({"copy_samples": times["copy"]["samples"]})

    def time_with_host(self) -> None:
        """The elapsed time of every entrant, and the device time of those that have one."""
        device, rounds = self._settings.device, self._settings.rounds
        times = timing.time_calls(self._with_device_time(), device, rounds, overheads=False)
        if self._settings.interpreted:  # It has the one clock.
            elapsed = {key: fields["samples"] for key, fields in times.items()}
        else:
            elapsed = timing.time_elapsed({one.key: one.call for one in self.entrants}, rounds)
        for entrant in self.entrants:
            entrant.note(times.get(entrant.key, {}) | {"elapsed_samples": elapsed[entrant.key]})

    def _with_device_time(self) -> dict[str, timing.Call]:
        def waits(entrant: Entrant) -> bool:
            # Finding that a call waits takes seconds, and the loop is timed by the wall clock.
            with blame.turn_of(entrant.key):
                return entrant.records[0]["backend"] == LOOP or timing.waits(entrant.call)

        interpreted = self._settings.interpreted
        return {one.key: one.call for one in self.entrants if interpreted or not waits(one)}


def _describe(choice: Choice) -> Record:
    return {
        "kernel": choice.bucket.kernel,
        "config": choice.config,
        "candidates_tried": choice.candidates_tried,
        "search_seconds": choice.search_seconds,
        "from_cache": choice.origin != "search",
        "shipped": choice.origin == "shipped",
    }


def line_up(
    settings: Settings,
    tiers: Sequence[str],
    yardsticks: Sequence[str] = (),
    case: Case | None = None,
) -> list[Record]:
    """Each DSL in `tiers`, then PyTorch and the yardsticks, eager and compiled."""
    modes = ("eager",) if settings.interpreted else ("eager", "compiled")
    variants: dict[str, Sequence[str]] = {
        ops.BASELINE: modes,
        DENSE: modes,
        FLASH: ("eager",),
        LOOP: ("eager",),
    }
    if case and case.candidates:
        names = [*case.candidates, *(name for name in settings.backends if name == ops.BASELINE)]
        variants |= dict.fromkeys(case.candidates, ("tuned",))
    else:
        names = [
            name
            for name in settings.backends
            if not backends.timed_only(name) or (case and not lacking(name, [case.operator]))
        ]
    return [
        labelled(name) | {"variant": variant}
        for name in (*names, *yardsticks)
        for variant in variants.get(name)
        or [tier for tier in tiers if tier in backends.tiers(name)]
    ]


@contextmanager
def failing_alone(record: Record) -> Iterator[None]:
    """Note an error in `record`, so that the other backends go on, if this process still can."""
    with blame.turn_of(entry_key(record)):
        try:
            yield
        except Exception as error:
            if not devices.usable():
                raise
            record.update(outcome_of(error))


def long_turns(
    records: list[Record], run: Callable[[str], Outcome], rounds: int
) -> Iterator[tuple[Record, list[Outcome]]]:
    """Call `run(backend)` in turns. Yield the records that never failed, with their outcomes."""
    entrants = {record["backend"]: record for record in records if passed(record)}

    outcomes: dict[str, list[Outcome]] = {backend: [] for backend in entrants}

    def turn(record: Record) -> None:
        if passed(record):
            with failing_alone(record):
                outcomes[record["backend"]].append(run(record["backend"]))
        bar.update()

    with tqdm(total=rounds * len(entrants), unit="turn", leave=False, position=1) as bar:
        take_turns(entrants, turn, rounds)
    for backend, record in entrants.items():
        if passed(record):
            yield record, outcomes[backend]
