"""The evaluation's one table of speed by operator, with the means beyond the verdict's tasks."""

from collections.abc import Iterator, Sequence
from typing import NamedTuple

from dslbench.experiments.ops import verdict
from dslbench.experiments.ops.suites import Suite
from dslbench.experiments.ops.tables import Case, is_fastest, shapes
from dslbench.experiments.ops.verdict import Verdict
from dslbench.report.chapter import OPENING, Section
from dslbench.report.prose import factor, ranging, see_table
from dslbench.report.statistics import TIE, Ratio, geometric_mean
from dslbench.report.tables import Row, Table, cell, microseconds, speedup_cell
from dslbench.report.text import (
    Macro,
    Number,
    Text,
    over_tasks,
    raised,
    shortened,
    without_interval,
)
from dslbench.results.names import BACKWARD, MODELS
from dslbench.results.records import passed
from ops import BASELINE

_TABLE = "operators"
_MOST_ROWS = 24
_TIE = Macro("tie", Number(TIE, ".0%"))


class Pool(NamedTuple):
    """Further tasks in the tuned tier: all of a kind for which the baseline has a time."""

    words: str
    noun: str
    cases: int
    lost: int
    means: dict[str, Ratio]
    """Of the backends that have them all."""


def finding(found: Verdict, suites: Sequence[Suite]) -> Section:
    main, pools = found.suite, pools_of(found, suites)
    kind = main.size, main.direction
    alike = [one for one in suites if one is not main and (one.size, one.direction) == kind]
    text = [*_differences(found), *(part for pool in pools for part in _sentence(found, pool))]
    table = _table(found, alike, pools)
    return Section("Speed by operator", [table], paragraphs=[text], place=OPENING + 1)


def pools_of(found: Verdict, suites: Sequence[Suite]) -> list[Pool]:
    main = found.suite
    calls = [one for one in suites if one.size == MODELS != main.size]
    same_size = (one for one in suites if one.size == main.size)
    passes = [one for one in same_size if one.direction == BACKWARD != main.direction]
    pools = [
        _pool(found, "models", "calls of public models", calls),
        _pool(found, "backward", "backward passes", passes),
    ]
    return [pool for pool in pools if pool.means and pool.cases > 1]


def _pool(found: Verdict, words: str, noun: str, suites: Sequence[Suite]) -> Pool:
    baseline = found.suite.baseline
    every = [task for suite in suites for task in suite.tasks.values()]
    tasks = [task for task in every if passed(task.of(baseline))]
    means = {}
    for name in found.suite.compared:
        ratios = list(filter(None, (task.ratio(baseline, name) for task in tasks)))
        if tasks and len(ratios) == len(tasks):
            means[name] = geometric_mean(ratios)
    return Pool(words, noun, len(tasks), len(every) - len(tasks), means)


def _differences(found: Verdict) -> Iterator[Text]:
    yield "A mean hides how the operators differ ", see_table(_TABLE), "."
    if len(means := found.own_means(found.tier)) > 1 and len(found.tasks) > 1:
        columns = zip(
            *([part.value for part in mean.parts] for mean in means.values()), strict=True
        )
        gaps = [max(values) / min(values) for values in columns]
        if ties := sum(gap <= 1 + TIE for gap in gaps):
            yield " On ", Macro("verdict ties", ties), " of the ", found.count
            yield f", the {found.tier} kernels all lie within ", _TIE, " of each other."
        if ties < len(gaps):
            widest = found.name(found.tasks[gaps.index(max(gaps))])
            yield f" The languages differ most on {widest}, by "
            yield factor("verdict gap", max(gaps)), "."


def _sentence(found: Verdict, pool: Pool) -> Iterator[Text]:
    means = {name: one for name, one in pool.means.items() if name != BASELINE and not one.borrowed}
    if means:
        speeds = {name: mean.value for name, mean in means.items()}
        worst = min(mean.worst.value for mean in means.values())
        yield " Over ", Macro(f"{pool.words} cases", pool.cases), f" {pool.noun}, the mean of a "
        yield "language that has them all ", ranging(found.paper, pool.words, speeds)
        yield ", and the worst case is ", factor(f"{pool.words} worst", worst), "."
        if pool.lost:
            yield (
                " We omit ",
                Macro(f"{pool.words} lost", pool.lost),
                " more, which have no baseline.",
            )


def _table(found: Verdict, alike: Sequence[Suite], pools: Sequence[Pool]) -> Table:
    main, paper = found.suite, found.paper
    names = [*found.tasks, *(name for name in main.tasks if name not in found.tasks)]
    tasks = [*map(main.tasks.__getitem__, names), *(t for s in alike for t in s.tasks.values())]
    dtypes = dict.fromkeys(task.first.dtype for task in tasks[:_MOST_ROWS])
    marks = {dtype: raised(mark) for dtype, mark in zip(list(dtypes)[1:], "ab", strict=False)}

    def row(task: Case) -> Row:
        name = shortened(task.first.name, 32), marks.get(task.first.dtype, "")
        time = cell(task.of(main.baseline), microseconds)
        speedups = (_speedups(main, task, one) for one in found.suite.compared)
        return [name, shortened(next(iter(shapes(task)), ""), 20), time, *speedups]

    rows, own = list(map(row, tasks[:_MOST_ROWS])), len(found.tasks)
    caption: list[Text] = [f"Speed-up over {paper.baseline_label}, whose time is in µs"]
    caption += [
        ": tuned (plain)" * (len(main.tiers) > 1),
        ". Bold is within ",
        _TIE,
        " of the fastest.",
    ]
    if own < len(rows):
        means = see_table(verdict.NAME, "above")
        caption += [" The first block holds the tasks of the means ", means, "."]
    if more := len(tasks) - len(rows):
        caption += [" The full report has ", Macro("operators not shown", more), " more."]
    caption += [" The last rows are of tuned kernels."] * bool(pools)
    caption += [(" ", mark, "In ", Macro(f"dtype {one}", one), ".") for one, mark in marks.items()]
    headers = ["Operator", "First input", "µs", *map(paper.short_labels.get, found.suite.compared)]
    sections = [rows[:own], rows[own:], *(_rows(pool, found.suite.compared) for pool in pools)]
    return Table(_TABLE, caption, headers, list(filter(None, sections)), left="ll")


def _speedups(suite: Suite, task: Case, name: str) -> Text:
    def speedup(tier: str) -> Text:
        record = task.of(name, tier)
        bold = tier == suite.tiers[0] and passed(record) and is_fastest(task, record)
        return speedup_cell(record, task.ratio(suite.baseline, name, tier), bold)

    tiers = [tier for tier in suite.tiers if (name, tier) in suite.columns] or suite.tiers[:1]
    first, *others = map(speedup, tiers)
    return [first, *((" (", one, ")") for one in others if one or first)]


def _rows(pool: Pool, names: Sequence[str]) -> list[Row]:
    means = list(map(pool.means.get, names))
    return [
        [f"{pool.cases} {pool.noun}", "mean", "", *map(without_interval, means)],
        *[["", "interval", "", *map(over_tasks, means)]] * any(map(over_tasks, means)),
        ["", "worst", "", *(without_interval(mean and mean.worst) for mean in means)],
    ]
