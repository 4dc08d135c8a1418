"""The operators that share a table, and geometric means over them."""

from collections.abc import Sequence
from typing import NamedTuple

import pandas as pd

from dslbench.experiments.ops import OperatorRecord
from dslbench.report.boards import Board, coverages
from dslbench.report.paper import Paper, groups
from dslbench.report.statistics import Ratio, geometric_mean
from dslbench.report.text import listed
from dslbench.results.names import FORWARD, split_name
from ops import BASELINE, TIERS

Pair = tuple[str, str]
"""The backends whose times are a ratio's numerator and its denominator."""


class Mean(NamedTuple):
    title: str
    covered: list[str]
    left_out: list[str]
    ratios: dict[Pair, Ratio]
    """Of the pairs that have a ratio on every covered task."""

    @property
    def core(self) -> bool:
        return self.title.endswith("core")

    @property
    def coverage(self) -> str:
        if 0 < len(self.left_out) < len(self.covered):
            return f"all but {listed(self.left_out)}"
        if len({*self.covered}) < len(self.covered) and not self.left_out:
            return ""  # Many calls of each operator, and all of them.
        return listed(dict.fromkeys(self.covered))


class Suite(Board[OperatorRecord]):
    """The operators in one direction, at one size and in one dtype."""

    def __init__(self, paper: Paper, frame: pd.DataFrame) -> None:
        super().__init__(paper, frame, "task", sort=False)
        self.labels = {name: self.labels[name] for name in self.rivals}
        self.usual_dsl = paper.alias("triton")
        self.size, self.dtype = self.first.size, self.first.dtype
        self.direction = split_name(self.first.operator)[1]
        backward = self.direction != FORWARD
        self.name = f"{self.dtype}_{self.size}" + f"_{self.direction}" * backward
        self.setting = f"{self.direction}, " * backward
        self.setting += f"{self.dtype}, {self.size} sizes, {self.where}"
        self.in_a_figure = [
            task.first.name + ", by elapsed time" * any(one.by_elapsed_time for one in task.rivals)
            for task in self.tasks.values()
        ]

    @property
    def tiers(self) -> list[str]:
        return [tier for tier in reversed(TIERS) if any(tier in column for column in self.columns)]

    def taking_part(self, backends: Sequence[str], tier: str) -> list[str]:
        return [name for name in backends if name == BASELINE or (name, tier) in self.columns]

    def mean_speedups(self, tier: str) -> list[Mean]:
        compared = self.taking_part(self.compared, tier)
        return self.means(tier, [(self.baseline, name) for name in compared])

    def means(self, tier: str, pairs: Sequence[Pair]) -> list[Mean]:
        """Over the core tasks, and over each set of tasks that a pair has."""
        tasks = self.tasks
        ratios = {(a, b): zip(tasks, self.speedups(b, a, tier), strict=True) for a, b in pairs}
        columns = {pair: {name: one for name, one in own if one} for pair, own in ratios.items()}
        core = sorted(name for name, task in tasks.items() if task.first.core)

        def mean(chosen: list[str]) -> Mean:
            share = f"{len(chosen)} of" if len(chosen) < len(tasks) else "all"
            whole = {
                pair: [column[one] for one in chosen]
                for pair, column in columns.items()
                if column.keys() >= {*chosen}
            }
            return Mean(
                f"{len(core)} core" if chosen == core else f"{share} {len(tasks)}",
                [task.first.operator for name, task in tasks.items() if name in chosen],
                [task.first.name for name, task in tasks.items() if name not in chosen],
                {pair: geometric_mean(own) for pair, own in whole.items()},
            )

        others = [names for names in coverages(columns.values()) if names != core]
        return list(map(mean, [core] * bool(core) + others))


def suites(paper: Paper) -> list[Suite]:
    """Those with core tasks first."""
    found = [
        Suite(paper, same)
        for directed in groups(paper.frame(OperatorRecord), "direction").values()
        for same in groups(directed, "size", "dtype", sort=True).values()
    ]
    return sorted(found, key=lambda suite: not any(t.first.core for t in suite.tasks.values()))
