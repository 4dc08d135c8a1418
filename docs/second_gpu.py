"""Which rankings of the ten tasks hold on another GPU."""

from collections import Counter
from collections.abc import Sequence

from dslbench.experiments import chapters
from dslbench.experiments.ops.report import Report
from dslbench.report.boards import Duel
from dslbench.report.chapter import Section
from dslbench.report.comparison import Comparison, Ranking
from dslbench.report.paper import Paper
from dslbench.report.tables import Row, Table, under
from dslbench.report.text import Number, Text, over_tasks, without_interval
from dslbench.results.store import Results

_GPUS = ("H100", "H200")
_VERDICTS = ("holds", "now a tie", "no longer a tie", "reversed")


def second_gpu(h100: Results, h200: Results) -> Section:
    comparison = Comparison(h100, h200, chapters())
    tables = [_means(h100, h200), _counts(comparison.rankings), _changed(comparison)]
    facts = h200.environment.facts()
    text = (
        f"h200/results.json is a run of the ten tasks on an {h200.where}, at {facts['commit']}. "
        "dslbench compare docs/h100 docs/h200 lists every case."
    )
    return Section("On an H200", [table for table in tables if table.rows], paragraphs=[text])


def _means(*sides: Results) -> Table:
    first, second = (Report(Paper(side)).verdict for side in sides)
    assert first
    assert second

    def row(place: int, name: str, tier: str) -> Row:
        cells: list[Text] = [tier * (not place), first.paper.labels[name]]
        for speed in (verdict.of(tier)[name].speed for verdict in (first, second)):
            cells += [without_interval(speed), over_tasks(speed), without_interval(speed.worst)]
        return cells

    groups = [
        [row(place, name, tier) for place, name in enumerate(second.of(tier))]
        for tier in second.suite.tiers
    ]
    headers: list[Text] = ["Tier", "Language"]
    headers += (title for gpu in _GPUS for title in under(gpu, ["mean", "interval", "worst"]))
    caption = f"Speed-up over {first.paper.baseline_label} on the same GPU, over the ten tasks."
    return Table("second-gpu-means", caption, headers, groups, left="ll")


def _counts(rankings: Sequence[Ranking]) -> Table:
    rows: list[Row] = []
    for title, of_means in ("the mean of the tasks", True), ("one task", False):
        own = Counter(one.verdict for one in rankings if bool(one.duel.covered) == of_means)
        rows.append([title, own.total(), *(own[verdict] for verdict in _VERDICTS)])
    caption = (
        "The rankings of two backends, PyTorch among them, in either tier, and what comes of each "
        "on the H200. Within 2% is a tie."
    )
    headers = ["Ranked by", "Rankings", *map(str.capitalize, _VERDICTS)]
    return Table("second-gpu-counts", caption, headers, [rows])


def _changed(comparison: Comparison) -> Table:
    names = comparison.labels
    rows: list[Row] = [
        [_case(one.duel), f"{names[one.duel.one]} ÷ {names[one.duel.other]}", one.verdict]
        + [Number(ratio.value, ".3f") for ratio in (one.a, one.b)]
        for one in comparison.rankings
        if one.verdict == "reversed" or (one.duel.covered and one.verdict != "holds")
    ]
    caption = "The means' rankings that change, and the single tasks' that are reversed."
    headers = ["Case", "Speed of", "Ranking", *_GPUS]
    return Table("second-gpu-changes", caption, headers, [rows], left="lll")


def _case(duel: Duel) -> str:
    """All are at one size, in one dtype."""
    task, *_, tier = duel.case.split(", ")
    return f"{'the mean' if duel.covered else task}, {tier}"
