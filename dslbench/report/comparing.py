"""Two sets of results: which times have changed, and which rankings still hold."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from dslbench.errors import UsageError
from dslbench.provenance import facts_behind
from dslbench.report.means import means
from dslbench.report.moe_views import moe_runs
from dslbench.report.sparse_views import gather_runs, training_runs
from dslbench.report.statistics import TIE, Ratio, geometric_mean, unpaired_ratio
from dslbench.report.sweep_views import sweeps
from dslbench.report.views import Task, compare, labels, model_runs, suites
from dslbench.results import Record, Results, key_of, passed
from ops import BASELINE, TIERS


class Change(NamedTuple):
    record: Record
    speed: Ratio
    """B's, as a share of A's."""

    @property
    def verdict(self) -> str:
        """Changed only if the whole interval lies beyond a tie."""
        low, high = self.speed.interval
        return "faster" if low > 1 + TIE else "slower" if high < 1 / (1 + TIE) else ""


class Duel(NamedTuple):
    case: str
    one: str
    other: str
    covered: tuple[str, ...] = ()
    """The tasks of a mean."""


class Ranking(NamedTuple):
    duel: Duel
    a: Ratio
    b: Ratio
    """The speed of `duel.one`, as a share of the other's."""

    @property
    def verdict(self) -> str:
        before, after = (0 if r.tie else 1 if r.value > 1 else -1 for r in (self.a, self.b))
        if before == after:
            return "holds"
        return "reversed" if before and after else "now a tie" if before else "no longer a tie"


class Comparison:
    def __init__(self, a: Results, b: Results) -> None:
        for name, results in ("A", a), ("B", b):
            if results.interpreted:
                raise UsageError(f"{name} has the interpreter's times, which say nothing of speed")
        before, after = _timed(a), _timed(b)
        shared = sorted(before.keys() & after.keys())
        if not shared:
            raise UsageError("A and B have no case in common with a time in A")
        self.labels = labels([*a.records.values(), *b.records.values()])
        self.only = len(before.keys() - after.keys()), len(after.keys() - before.keys())
        pairs = [(before[key], after[key]) for key in shared]
        self.changes = [
            Change(new, unpaired_ratio(_clocked(old, new), _clocked(new, old)))
            for old, new in pairs
            if passed(old) and passed(new)
        ]
        self.lost = [new for old, new in pairs if passed(old) and not passed(new)]

        sides = facts_behind(a, [old for old, _ in pairs]), facts_behind(b, [n for _, n in pairs])
        self.differences = {
            name: values
            for name in sides[0] | sides[1]
            for values in [[" and ".join(side.get(name, ["none"])) for side in sides]]
            if values[0] != values[1]
        }
        duels = dict(_duels(a, shared)), dict(_duels(b, shared))
        self.rankings = [
            Ranking(duel, ratio, later)
            for duel, ratio in duels[0].items()
            if ratio and (later := duels[1].get(duel))
        ]

    def means(self) -> dict[str, tuple[int, Ratio]]:
        """By backend: how many cases it has in both, and their geometric mean."""
        speeds = {
            name: [change.speed for change in self.changes if change.record["backend"] == name]
            for name in self.labels
        }
        return {name: (len(own), geometric_mean(own)) for name, own in speeds.items() if own}

    def below(self, share: float) -> list[str]:
        """The cases whose whole interval is, and those that passed in A alone."""
        slow = [change.record for change in self.changes if change.speed.interval[1] < share]
        return list(map(key_of, slow + self.lost))


def _timed(results: Results) -> dict[str, Record]:
    records = results.records.items()
    return {
        key: record for key, record in records if record["experiment"] not in ("code", "compile")
    }


def _clocked(record: Record, other: Record) -> Record:
    """By device time if both have one."""
    if "samples" in record and "samples" in other:
        return record
    return record | {"samples": record["elapsed_samples"]}


def _duels(results: Results, keys: list[str]) -> Iterator[tuple[Duel, Ratio | None]]:
    """Every two backends on each case, and on each mean. Both sides have the same `keys`."""
    results = Results(results.runs, {key: results.records[key] for key in keys})
    for suite in suites(results):
        for tier in suite.tiers:
            rivals = [name for name in suite.labels if suite.takes_part(name, tier)]
            for one, other in itertools.combinations(rivals, 2):
                for mean in means(suite, tier, [(other, one)]):
                    case = f"mean of {mean.title}, {suite.name}, {tier}"
                    yield Duel(case, one, other, tuple(mean.covered)), mean.ratios.get((other, one))
    for case, rivals_by_name in _contests(results):
        for (one, mine), (other, theirs) in itertools.combinations(rivals_by_name.items(), 2):
            yield Duel(case, one, other), compare(theirs, mine)


def _contests(results: Results) -> Iterator[tuple[str, dict[str, Record | None]]]:
    tasks: list[tuple[str, Task]] = [
        *((f"{t.operator}, {s.size}, {s.dtype}", t) for s in suites(results) for t in s.tasks),
        *((f"{s.name}, {t.name}", t) for s in sweeps(results) for t in s.points.values()),
        *((f"{r.name}, {t.name}", t) for r in moe_runs(results) for t in r.device.values()),
    ]
    for name, task in tasks:
        for tier in TIERS:
            entered = sorted({dsl for dsl, variant in task.records if variant == tier})
            yield f"{name}, {tier}", {one: task.of(one, tier) for one in (*entered, BASELINE)}
    for run in model_runs(results):
        for length in run.lengths:
            rivals = {name: run.records.get((name, length)) for name in run.labels}
            yield f"{run.name}, {length} tokens", rivals
    for gather in gather_runs(results):
        for active in gather.counts:
            rivals = {name: gather.of(active, name) for name in gather.labels}
            yield f"gather {gather.name}, {active} active", rivals
    for training in training_runs(results):
        for width in training.widths:
            rivals = {name: training.first(width, name) for name in training.labels}
            yield f"{training.name}, d_model {width}", rivals
