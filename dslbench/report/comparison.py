"""Two sets of results: which times have changed, and which rankings still hold."""

from typing import NamedTuple

from dslbench.errors import UsageError
from dslbench.report.boards import Duel
from dslbench.report.chapter import Chapters
from dslbench.report.paper import Paper
from dslbench.report.statistics import TIE, Ratio, geometric_mean, ratio_of
from dslbench.results.provenance import facts_of
from dslbench.results.records import Timed, passed
from dslbench.results.store import Results


class Change(NamedTuple):
    record: Timed
    speed: Ratio
    """B's, as a share of A's."""

    @property
    def verdict(self) -> str:
        """Changed only if the whole interval lies beyond a tie."""
        low, high = self.speed.interval
        return "faster" if low > 1 + TIE else "slower" if high < 1 / (1 + TIE) else ""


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
    def __init__(self, a: Results, b: Results, chapters: Chapters) -> None:
        for name, results in ("A", a), ("B", b):
            if results.interpreted:
                raise UsageError(f"{name} has the interpreter's times, which say nothing of speed")
        before, after = ({record.key: record for record in side.of(Timed)} for side in (a, b))
        shared = sorted(before.keys() & after.keys())
        if not shared:
            raise UsageError("A and B have no case in common with a time in A")
        self.labels = Paper(Results(b.runs, a.records | b.records)).labels
        self.only = len(before.keys() - after.keys()), len(after.keys() - before.keys())
        pairs = [(before[key], after[key]) for key in shared]
        self.changes = [_change(old, new) for old, new in pairs if passed(old) and passed(new)]
        self.lost = [new for old, new in pairs if passed(old) and not passed(new)]

        kept = [{key: side[key] for key in shared} for side in (before, after)]
        common = Results(a.runs, {**kept[0]}), Results(b.runs, {**kept[1]})
        sides = [facts_of(side.behind(side.records.values())) for side in common]
        names = sides[0] | sides[1]
        both = {name: [" and ".join(side.get(name, ["none"])) for side in sides] for name in names}
        self.differences = {name: pair for name, pair in both.items() if pair[0] != pair[1]}
        then, now = (dict(d for c in chapters for d in c(p).duels()) for p in map(Paper, common))
        duels = ((duel, ratio, now.get(duel)) for duel, ratio in then.items())
        self.rankings = [Ranking(duel, one, other) for duel, one, other in duels if one and other]

    def means(self) -> dict[str, tuple[int, Ratio]]:
        """By backend: how many cases it has in both, and their geometric mean."""
        speeds = {n: [c.speed for c in self.changes if c.record.backend == n] for n in self.labels}
        return {name: (len(own), geometric_mean(own)) for name, own in speeds.items() if own}

    def below(self, share: float) -> list[str]:
        """The cases whose whole interval is, and those that passed in A alone."""
        slow = [change.record for change in self.changes if change.speed.interval[1] < share]
        return [record.key for record in slow + self.lost]


def _change(old: Timed, new: Timed) -> Change:
    """By device time if both have one."""
    if not (old.samples and new.samples):
        old, new = (record.but(samples=record.elapsed_samples) for record in (old, new))
    return Change(new, ratio_of(old.rounds, new.rounds, paired=False))
