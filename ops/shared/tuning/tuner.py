"""One tuner for every DSL: the same budget, the same timer and the same cache."""

import contextlib
import dataclasses
import functools
import os
import statistics
import time
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import Any

import torch

from ops.shared import Launch
from ops.shared.machine import internals, toolchain
from ops.shared.tuning import cache, shipped, timer
from ops.shared.tuning.cache import Bucket, Choice, Config

Sizes = dict[str, int]
Chooser = Callable[["Tuner", tuple[Any, ...]], Config]

BUDGET_VARIABLE = "DSLBENCH_TUNING_BUDGET"
RETUNE_VARIABLE = "DSLBENCH_RETUNE"
DEFAULT_BUDGET = 8
_ROUNDS, _SAMPLES = 4, 8

_chooser: ContextVar[Chooser | None] = ContextVar("chooser", default=None)
_strict: ContextVar[bool] = ContextVar("strict", default=False)
_log: ContextVar[list[Choice] | None] = ContextVar("log", default=None)


class NoFitError(RuntimeError):
    """Every candidate needs more than this GPU has."""


@dataclass(frozen=True)
class Space:
    """A kernel's tuning table. A block `BLOCK_X` shrinks to fit the size `X`."""

    sizes: Callable[..., Sizes]
    """The sizes that decide the winner, from the launch's arguments."""
    candidates: Callable[[Sizes, torch.dtype], list[Config]]
    """The configurations to try on a GPU, the most promising first."""
    interpreted: Config
    """The interpreter pays for each program and loop step, so it gets large blocks."""
    smallest_block: int = 16
    """The default is the least that `dot` takes."""

    def fit(self, config: Config, sizes: Sizes) -> Config:
        limits = {f"BLOCK_{name}": max(size, self.smallest_block) for name, size in sizes.items()}
        return {name: min(value, limits.get(name, value)) for name, value in config.items()}


class Tuner:
    """Calls a launch with the fastest configuration for its arguments."""

    def __init__(self, launch: Launch, space: Space) -> None:
        self.launch = launch
        self.space = space
        self._choices: dict[tuple[object, ...], Choice] = {}

    def __call__(self, *arguments: Any, **config: Any) -> None:
        """A tuned path that builds on this launch gives the configuration itself."""
        if config:
            self.launch(*arguments, **config)
            return
        chooser = _chooser.get() or Tuner._best
        if chooser is Tuner._best and internals.compiling.get():  # Inside another launch's search.
            chooser = likeliest
        try:
            self.launch(*arguments, **chooser(self, arguments))
        except toolchain.MISFITS:
            if _strict.get():
                raise
            # Aligned sizes get pipelined loads, and so need more shared memory than the odd sizes
            # in their bucket. Launch the first candidate that fits.
            self.fitting(arguments, 1)

    def candidates(self, arguments: tuple[Any, ...]) -> list[Config]:
        sizes = self._buckets(arguments)
        fitted = [
            self.space.fit(config, sizes)
            for config in self.space.candidates(sizes, arguments[0].dtype)
        ]
        return [config for place, config in enumerate(fitted) if config not in fitted[:place]]

    def fitting(self, arguments: tuple[Any, ...], count: int) -> list[Config]:
        """Launch the candidates in their order, until `count` have fitted this GPU."""
        fitted: list[Config] = []
        waiting, refusal = self.candidates(arguments), ""
        while batch := waiting[: count - len(fitted)]:
            del waiting[: len(batch)]
            if len(batch) > 1 and not internals.compiling.get():
                with toolchain.compile_only():
                    for config in batch:
                        self.launch(*arguments, **config)
            for config in batch:
                try:
                    self.launch(*arguments, **config)
                    fitted.append(config)
                except toolchain.MISFITS as error:
                    refusal = toolchain.excess(error)
        if not fitted:
            kernel = self.launch.__module__
            raise NoFitError(f"no configuration of {kernel} fits this GPU: {refusal}")
        return fitted

    def expected(self, arguments: tuple[Any, ...], gpu: str) -> Config:
        """What a GPU of this name would launch with no search: its winner, or the likeliest."""
        return self.shortlist(arguments, gpu)[0]

    def shortlist(self, arguments: tuple[Any, ...], gpu: str) -> list[Config]:
        """The winner that comes for a GPU of this name, or else all that it would search."""
        candidates = self.candidates(arguments)[: budget()]
        choice = self._shipped(self._bucket(arguments), candidates, arguments[0].dtype, gpu)
        return [choice.config] if choice else candidates

    def _bucket(self, arguments: tuple[Any, ...]) -> Bucket:
        kinds = [str(_kind(argument)) for argument in arguments]
        return Bucket(self.launch.__module__, self._buckets(arguments), kinds)

    def _buckets(self, arguments: tuple[Any, ...]) -> Sizes:
        sizes = self.space.sizes(*arguments)
        return {name: 1 << (size - 1).bit_length() for name, size in sizes.items()}

    def _best(self, arguments: tuple[Any, ...]) -> Config:
        sizes = self._buckets(arguments)
        if internals.interpreting() and toolchain.toolchain_of(self.launch.__module__).runs_on_cpu:
            return self.space.fit(self.space.interpreted, sizes)
        key = (arguments[0].device, *sizes.values(), *map(_kind, arguments))
        if (choice := self._choices.get(key)) is None:
            candidates, bucket = self.candidates(arguments), self._bucket(arguments)
            entry = cache.Entry(bucket, candidates, budget())
            if not retuning():
                kind = arguments[0].dtype, torch.cuda.get_device_name()
                choice = entry.load() or self._shipped(bucket, candidates[: budget()], *kind)
            if choice is None:
                if torch.cuda.is_current_stream_capturing():  # Nothing can be timed in a capture.
                    return self.fitting(arguments, 1)[0]
                # The launches of a search, and their choices, are not this call's.
                with recorded(), toolchain.ordinary_launches():
                    choice = entry.store(*self._search(arguments))
            self._choices[key] = choice
        if (log := _log.get()) is not None:
            log.append(choice)
        return choice.config

    def _shipped(
        self, bucket: Bucket, candidates: list[Config], dtype: torch.dtype, gpu: str
    ) -> Choice | None:
        """The nearest winner whose row of the table, fitted to this bucket, is a candidate."""
        if budget() != DEFAULT_BUDGET:  # Another budget asks for another search.
            return None
        for winner in shipped.near(bucket, gpu):
            for row in self.space.candidates(winner.bucket.sizes, dtype):
                won = self.space.fit(row, winner.bucket.sizes) == winner.config
                if won and (config := self.space.fit(row, bucket.sizes)) in candidates:
                    return dataclasses.replace(winner, config=config)
        return None

    def _search(self, arguments: tuple[Any, ...]) -> tuple[list[tuple[Config, float]], float]:
        """The time of each candidate, and the seconds that the search took."""
        started = time.perf_counter()
        runnable = self.fitting(arguments, budget())
        calls = {
            place: functools.partial(self.launch, *arguments, **config)
            for place, config in enumerate(runnable)
        }
        samples = timer.take_turns(calls, lambda call: timer.device_times(call, _SAMPLES), _ROUNDS)
        times = [statistics.median(map(statistics.median, rounds)) for rounds in samples.values()]
        return list(zip(runnable, times, strict=True)), time.perf_counter() - started


def likeliest(tuner: Tuner, arguments: tuple[Any, ...]) -> Config:
    return tuner.candidates(arguments)[0]


def autotune(space: Space) -> Callable[[Launch], Tuner]:
    """Decorate a launch that takes a configuration as keywords, and that is safe to repeat."""
    return functools.partial(Tuner, space=space)


def budget() -> int:
    """How many candidates a kernel may try. Only those that fit the GPU count."""
    value = os.environ.get(BUDGET_VARIABLE, str(DEFAULT_BUDGET))
    if not value.isdecimal() or int(value) < 1:
        raise ValueError(f"{BUDGET_VARIABLE} must be a positive integer, not {value!r}")
    return int(value)


def retuning() -> bool:
    """Whether this process searches for itself, whatever is cached or shipped."""
    value = os.environ.get(RETUNE_VARIABLE) or "0"
    if value not in ("0", "1"):
        raise ValueError(f"{RETUNE_VARIABLE} must be 0 or 1, not {value!r}")
    return value == "1"


@contextlib.contextmanager
def forced(chooser: Chooser, strict: bool = False) -> Iterator[None]:
    """Let `chooser(tuner, arguments)` give the configuration of each launch.

    If that does not fit the GPU, another is launched, unless it is `strict`.
    """
    chosen, strictness = _chooser.set(chooser), _strict.set(strict)
    try:
        yield
    finally:
        _chooser.reset(chosen)
        _strict.reset(strictness)


def each_candidate(ignoring: Collection[str] = ()) -> Iterator[int]:
    """Force the first candidate of every launch, then the second, until none is left.

    Of those that differ only in the options of `ignoring`, one is taken.
    """
    place, most = 0, 1

    def chooser(tuner: Tuner, arguments: tuple[Any, ...]) -> Config:
        nonlocal most
        distinct = {str(c | dict.fromkeys(ignoring)): c for c in tuner.candidates(arguments)}
        candidates = list(distinct.values())
        most = max(most, len(candidates))
        return candidates[place % len(candidates)]

    while place < most:
        with forced(chooser):
            yield place
        place += 1


@contextlib.contextmanager
def recorded() -> Iterator[list[Choice]]:
    """Collect the tuner's choice for each launch on a GPU."""
    choices: list[Choice] = []
    token = _log.set(choices)
    try:
        yield choices
    finally:
        _log.reset(token)


def steered() -> bool:
    """Whether the tuner is `forced` or `recorded`, and so must hear of every launch."""
    return _chooser.get() is not None or _log.get() is not None


def _kind(argument: object) -> object:
    if isinstance(argument, torch.Tensor):
        return _tensor_kind(argument.itemsize, argument.stride(-1) != 1)
    return "float" if isinstance(argument, float) else argument


@functools.cache
def _tensor_kind(itemsize: int, strided: bool) -> str:
    return f"{itemsize} bytes" + " strided" * strided
