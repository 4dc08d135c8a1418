"""The operators against each other, against yardsticks, and against a copy."""

from collections.abc import Iterator

from dslbench.experiments.code.standing import Sizes, size_cell
from dslbench.experiments.ops import OperatorRecord
from dslbench.experiments.ops.suites import Pair, Suite
from dslbench.report.boards import Task
from dslbench.report.statistics import compare
from dslbench.report.tables import RATIO_NOTE, Row, Table, cell, microseconds, under
from dslbench.report.text import Number, Text
from dslbench.results.names import DENSE, FLASH, RESERVED
from dslbench.results.records import passed
from ops import BASELINE

_AGAINST = {
    DENSE: "The tuned sparse operators, with their zeros, against PyTorch's dense ones",
    FLASH: "Tuned attention against PyTorch's FlashAttention-2 back end",
}


def ratio_tables(suite: Suite, sizes: Sizes) -> Iterator[Table]:
    tables = [_ratios(suite, tier, sizes) for tier in suite.tiers if _pairs(suite, tier)]
    tables += [*(_against(suite, yardstick) for yardstick in _AGAINST), _against_copy(suite)]
    return (table for table in tables if table.rows)


def _pairs(suite: Suite, tier: str) -> list[Pair]:
    """The baseline over each other backend, then those with the second yardstick.

    All pairs of seven backends would take 28 columns.
    """
    others, tasks = [name for name in suite.labels if name != suite.baseline], suite.tasks.values()
    second = next((name for name in (BASELINE, suite.usual_dsl, *others) if name in others), "")
    pairs = [(suite.baseline, name) for name in others]
    pairs += [(second, name) for name in others if name != second]
    return [(a, b) for a, b in pairs if any(t.of(a, tier) and t.of(b, tier) for t in tasks)]


def _ratios(suite: Suite, tier: str, sizes: Sizes) -> Table:
    """A tier's speed beside that same tier's size."""
    pairs, counted = _pairs(suite, tier), {(dsl, own) for _, dsl, own in sizes.records}
    dsls = [dsl for dsl in suite.labels if (dsl, tier) in counted]
    headers = ["Operator", *under("Tokens", map(suite.side, dsls))]
    headers += [(f"{suite.side(above)} ÷", suite.side(below)) for above, below in pairs]
    rows: list[Row] = [
        [task.first.name]
        + [size_cell(sizes.records.get((task.first.operator, dsl, tier))) for dsl in dsls]
        + [_ratio_or_cause(task.of(above, tier), task.of(below, tier)) for above, below in pairs]
        for task in suite.tasks.values()
    ]
    means = suite.means(tier, pairs)
    summaries: list[Row] = [
        [
            f"Geometric mean, {mean.title}",
            *(rounded(sizes.mean(mean.covered, dsl, tier), ".0f") for dsl in dsls),
            *map(mean.ratios.get, pairs),
        ]
        for mean in means
    ]
    notes = [f"Ratios of device time in the {tier} tier ({suite.setting})."]
    notes.append("Above 1, the divisor is faster.")
    notes += ["Tokens are those of kernel and launch."] * bool(dsls)
    if BASELINE in suite.labels:
        notes.append(f"Of eager and compiled, {suite.side(BASELINE)} is the faster.")
    notes.append(RATIO_NOTE)
    notes += [f"The {mean.title}: {mean.coverage}." for mean in means if mean.left_out]
    sections = list(filter(None, [rows, summaries]))
    return Table(f"ratios-{tier}-{suite.name}", " ".join(notes), headers, sections)


def rounded(value: float | None, spec: str) -> Text:
    return None if value is None else Number(value, spec)


def _ratio_or_cause(above: OperatorRecord | None, below: OperatorRecord | None) -> Text:
    if above and below and (lost := [record for record in (below, above) if not passed(record)]):
        return cell(lost[0], str)
    return compare(above, below)


def _against(suite: Suite, yardstick: str) -> Table:
    tasks = [task for task in suite.tasks.values() if task.of(yardstick)]
    entered = [name for name in suite.labels if any(task.of(name) for task in tasks)]
    headers = ["Operator", f"{RESERVED[yardstick]}, in µs"]
    speedups = under("Speed-up over it", map(suite.labels.get, entered))
    rows = [
        [task.first.name, cell(task.of(yardstick), microseconds)]
        + [task.ratio(yardstick, name) for name in entered]
        for task in tasks
    ]
    caption = f"{_AGAINST[yardstick]} ({suite.setting}). {RATIO_NOTE}"
    return Table(f"against-{yardstick}-{suite.name}", caption, [*headers, *speedups], [rows])


def copy_beside(one: OperatorRecord | None) -> OperatorRecord | None:
    return one.but(samples=one.copy_samples) if passed(one) and one.copy_samples else None


def newest_copy(task: Task[OperatorRecord]) -> OperatorRecord | None:
    return max(filter(None, map(copy_beside, task.rivals)), key=lambda copy: copy.run, default=None)


def _against_copy(suite: Suite) -> Table:
    rows: list[Row] = [
        [task.first.name, microseconds(copy), *(compare(copy_beside(r), r) for r in records)]
        for task in suite.tasks.values()
        if (copy := newest_copy(task))
        for records in [map(task.of, suite.labels)]
    ]
    caption = (
        "The tuned memory-bound operators, and the best PyTorch, against a copy that reads plus "
        f"writes as many bytes ({suite.setting}). {RATIO_NOTE}"
    )
    headers = ["Operator", "Copy, in µs", *under("Copy ÷", suite.labels.values())]
    return Table(f"against-copy-{suite.name}", caption, headers, [rows])
