"""Timed records as tables show them: a row for each task, and a column for each variant."""

import itertools
from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from typing import Any, Generic, NamedTuple, TypeVar

import pandas as pd

from dslbench.report.paper import Paper, groups, records_by
from dslbench.report.statistics import Ratio, compare
from dslbench.report.tables import INTERPRETER_NOTE
from dslbench.results.names import YARDSTICKS
from dslbench.results.records import Timed, passed
from ops import BASELINE, TIERS

AnyTimed = TypeVar("AnyTimed", bound=Timed)
Column = tuple[str, str]
"""A backend and its variant."""

_VARIANTS = (*TIERS, "eager", "compiled")


class Duel(NamedTuple):
    case: str
    one: str
    other: str
    covered: tuple[str, ...] = ()
    """The tasks of a mean."""


Duels = Iterator[tuple[Duel, Ratio | None]]
"""Each with the speed of `one`, as a share of the other's."""


@dataclass(frozen=True)
class Task(Generic[AnyTimed]):
    """One case, on all its backends."""

    records: dict[Column, AnyTimed]

    @property
    def first(self) -> AnyTimed:
        """For what all its records have in common."""
        return next(iter(self.records.values()))

    @property
    def rivals(self) -> list[AnyTimed]:
        return [record for record in self.records.values() if record.backend not in YARDSTICKS]

    def of(self, backend: str, tier: str = "tuned") -> AnyTimed | None:
        """Of a backend that has no tiers, such as PyTorch, the fastest variant.

        Or else one that did not pass: the others alone might be a weak baseline.
        """
        if record := self.records.get((backend, tier)):
            return record
        own = (r for (name, v), r in self.records.items() if name == backend and v not in TIERS)
        return min(own, key=lambda record: record.seconds if passed(record) else -1, default=None)

    def ratio(self, above: str, below: str, tier: str = "tuned") -> Ratio | None:
        """One backend's time over another's."""
        return compare(self.of(above, tier), self.of(below, tier))

    def duels(self, case: str, backends: Iterable[str], tier: str = "tuned") -> Duels:
        for one, other in itertools.combinations(backends, 2):
            yield Duel(case, one, other), self.ratio(other, one, tier)

    def duels_by_tier(self, case: str) -> Duels:
        for tier in TIERS:
            entered = sorted(name for name, variant in self.records if variant == tier)
            yield from self.duels(f"{case}, {tier}", [*entered, BASELINE], tier)


class Board(Generic[AnyTimed]):
    """The tasks that share a table. They go by their values in the columns `by`."""

    name: str
    """In the names of its files."""
    setting: str
    """In its captions."""

    def __init__(self, paper: Paper, frame: pd.DataFrame, *by: str, sort: bool = True) -> None:
        self.where, self.interpreted = paper.results.where, paper.results.interpreted
        self.caveat = f". {INTERPRETER_NOTE}" * self.interpreted
        self.baseline, self.labels = paper.baseline, paper.labels_in(frame)
        self.first: AnyTimed = frame.record.iloc[0]
        self.tasks: dict[Any, Task[AnyTimed]] = {
            key: Task(records_by(same, "backend", "variant"))
            for key, same in groups(frame, *by, sort=sort).items()
        }

    @property
    def columns(self) -> list[Column]:
        found = {column for task in self.tasks.values() for column in task.records}
        return [column for column in itertools.product(self.labels, _VARIANTS) if column in found]

    @property
    def rivals(self) -> list[str]:
        return [name for name in self.labels if name not in YARDSTICKS]

    @property
    def compared(self) -> list[str]:
        """Those that have a speed-up over the baseline. The interpreter's times give none."""
        if self.baseline not in self.labels or self.interpreted:
            return []
        return [name for name in self.rivals if name != self.baseline]

    def speedups(self, backend: str, over: str = "", tier: str = "tuned") -> list[Ratio | None]:
        """For each task. By default they are over the baseline."""
        return [task.ratio(over or self.baseline, backend, tier) for task in self.tasks.values()]

    def marked(self, backend: str) -> str:
        """Its label in a figure, which has no room for a mark at each value."""
        records = (one for task in self.tasks.values() for one in task.records.values())
        borrows = any(one.backend == backend and one.pytorch_ops for one in records)
        return self.labels[backend] + " (partly PyTorch)" * borrows

    def side(self, backend: str) -> str:
        """As one side of a ratio, PyTorch is the faster of eager and compiled."""
        return "best " * (backend == BASELINE) + self.labels[backend]

    def titles(self, columns: Sequence[Column]) -> list[str]:
        """Where each DSL has one column, and PyTorch's go by their modes."""
        return [mode if name == BASELINE else self.labels[name] for name, mode in columns]


def coverages(rivals: Iterable[Collection[str]]) -> list[list[str]]:
    """The different sets of cases that the rivals have, the largest first.

    A summary over each keeps a partial backend from narrowing that of the others.
    """
    found = {tuple(sorted(cases)) for cases in rivals if cases}
    return [list(cases) for cases in sorted(found, key=lambda cases: (-len(cases), cases))]


def common(cases: Mapping[str, Collection[str]]) -> list[str]:
    """The cases that the backends share, for figures that stand side by side.

    One that would leave less than a third of the fullest backend's cases has no say.
    """
    fullest, *others = sorted(map(list, cases.values()), key=len, reverse=True) or [[]]
    shared = fullest
    for own in others:
        if 3 * len(narrowed := [case for case in shared if case in own]) >= len(fullest):
            shared = narrowed
    return shared
