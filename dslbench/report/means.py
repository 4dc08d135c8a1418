"""Geometric means of a suite's ratios, each with the tasks that it covers."""

from collections.abc import Sequence
from typing import NamedTuple

from dslbench.report.statistics import Ratio, geometric_mean
from dslbench.report.views import Suite, compare, coverages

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
            return f"all but {', '.join(self.left_out)}"
        return ", ".join(self.covered)


def means(suite: Suite, tier: str, pairs: Sequence[Pair]) -> list[Mean]:
    """Over the core tasks, and over each set of tasks that a pair has."""
    tasks = {task.name: task for task in suite.tasks}
    columns = {
        (above, below): {
            name: ratio
            for name, task in tasks.items()
            if (ratio := compare(task.of(above, tier), task.of(below, tier)))
        }
        for above, below in pairs
    }
    core = sorted(name for name, task in tasks.items() if task.core)

    def mean(chosen: list[str]) -> Mean:
        share = (
            f"{len(chosen)} of {len(tasks)}" if len(chosen) < len(tasks) else f"all {len(tasks)}"
        )
        return Mean(
            f"{len(core)} core" if chosen == core else share,
            [task.operator for name, task in tasks.items() if name in chosen],
            [task.operator for name, task in tasks.items() if name not in chosen],
            {
                pair: geometric_mean([column[name] for name in chosen])
                for pair, column in columns.items()
                if column.keys() >= {*chosen}
            },
        )

    others = [names for names in coverages(columns.values()) if names != core]
    return list(map(mean, [core] * bool(core) + others))


def speedups(suite: Suite, tier: str) -> list[Mean]:
    return means(suite, tier, [(suite.baseline, backend) for backend in suite.compared_in(tier)])
