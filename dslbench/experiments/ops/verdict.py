"""The verdict: each language's speed and code size in each tier, over the same tasks."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from matplotlib.figure import Figure

from dslbench.experiments.code.standing import Sizes
from dslbench.experiments.ops.ratios import rounded
from dslbench.experiments.ops.suites import Suite
from dslbench.report import plots
from dslbench.report.boards import common
from dslbench.report.macros import Macros, ratio_macros
from dslbench.report.paper import Paper
from dslbench.report.prose import counted
from dslbench.report.statistics import Ratio, geometric_mean
from dslbench.report.style import Style
from dslbench.report.tables import Row, Table, under
from dslbench.report.text import Macro, Number, Text, over_tasks, shortened, without_interval
from ops import BASELINE, TIERS

NAME = "verdict"
CONFIDENCE = Macro("confidence", "95%")
_SIZE = 7


class Standing(NamedTuple):
    speed: Ratio
    """The geometric mean of its speed-ups over the baseline."""
    tokens: float | None
    size: float | None
    """Its tokens over those of the DSL that is the unit."""


class Verdict:
    """Over the core tasks that the languages share, or any that they share if none is core."""

    def __init__(self, paper: Paper, suite: Suite, sizes: Sizes) -> None:
        self.paper, self.suite, self.unit = paper, suite, sizes.unit
        core = [name for name, task in suite.tasks.items() if task.first.core]
        self.eligible = core or list(suite.tasks)
        self.entrants = [name for name in suite.rivals if not name == suite.baseline == BASELINE]
        self._ratios = {
            (name, tier): self._speedups(name, tier)
            for tier in suite.tiers
            for name in suite.taking_part(self.entrants, tier)
        }
        self.tasks = self._shared()
        operators = [suite.tasks[task].first.operator for task in self.tasks]
        self.standings = {
            (name, tier): Standing(
                geometric_mean([ratios[task] for task in self.tasks]),
                sizes.mean(operators, name, tier),
                sizes.ratio(operators, name, tier),
            )
            for (name, tier), ratios in self._ratios.items()
            if self.tasks and ratios.keys() >= {*self.tasks}
        }

    def _speedups(self, name: str, tier: str) -> dict[str, Ratio]:
        tasks, baseline = self.suite.tasks, self.suite.baseline
        ratios = {task: tasks[task].ratio(baseline, name, tier) for task in self.eligible}
        return {task: ratio for task, ratio in ratios.items() if ratio}

    def _shared(self) -> list[str]:
        """Beside languages with both tiers, a library of a few kernels narrows nothing."""
        having: dict[str, list[str]] = {}
        for (name, _), ratios in self._ratios.items():
            having[name] = [task for task in having.get(name, self.eligible) if task in ratios]
        having.pop(self.suite.baseline, None)
        languages = {name: own for name, own in having.items() if (name, "plain") in self._ratios}
        return common(languages) or common(having)

    def of(self, tier: str) -> dict[str, Standing]:
        return {name: one for (name, own), one in self.standings.items() if own == tier}

    def own_means(self, tier: str) -> dict[str, Ratio]:
        """Those that a claim may rest on: of a language's own arithmetic, against another's."""
        return {
            name: one.speed
            for name, one in self.of(tier).items()
            if name not in (BASELINE, self.suite.baseline) and not one.speed.borrowed
        }

    def name(self, task: str) -> str:
        return shortened(self.suite.tasks[task].first.name, 32)

    @property
    def tier(self) -> str:
        """The one that the claims are about."""
        return next(tier for tier in self.suite.tiers if self.of(tier))

    @property
    def has_intervals(self) -> bool:
        return any(one.speed.interval_over_tasks for one in self.standings.values())

    @property
    def count(self) -> Text:
        return counted("verdict tasks", len(self.tasks), "task")

    @property
    def points(self) -> dict[tuple[str, str], plots.Point]:
        return {
            key: (one.tokens, one.speed.value) for key, one in self.standings.items() if one.tokens
        }

    def macros(self) -> Macros:
        for (name, tier), standing in self.standings.items():
            yield from ratio_macros(f"verdict speedup {name} {tier}", standing.speed)
            if standing.tokens and standing.size:
                yield f"verdict tokens {name} {tier}", Number(standing.tokens, ".0f")
                yield f"verdict size {name} {tier}", Number(standing.size, ".2f")


def verdict_of(paper: Paper, suites: Sequence[Suite], sizes: Sizes) -> Verdict | None:
    verdicts = (Verdict(paper, suite, sizes) for suite in suites if suite.compared)
    return next((verdict for verdict in verdicts if verdict.standings), None)


def table(verdict: Verdict) -> Table:
    paper, sized, bounded = verdict.paper, bool(verdict.points), verdict.has_intervals

    def rows(tier: str) -> Iterator[Row]:
        standings = sorted(verdict.of(tier).items(), key=lambda pair: -pair[1].speed.value)
        for place, (name, (speed, tokens, size)) in enumerate(standings):
            row: list[Text] = [
                tier * (not place),
                paper.short_labels[name],
                without_interval(speed),
            ]
            row += [*[over_tasks(speed)] * bounded, without_interval(speed.worst)]
            yield row + [rounded(tokens, ".0f"), rounded(size, ".2f")] * sized

    headers = ["Tier", "Language", *under("Speed-up", ["mean", *["interval"] * bounded, "worst"])]
    headers += under("Code", ["tokens", "ratio"]) * sized
    text: list[Text] = [f"Speed-up over {paper.baseline_label}", " and code size" * sized]
    text += [", as geometric means over the same ", verdict.count, "."]
    text += [" The ", CONFIDENCE, " interval is over tasks."] * bounded
    if sized:
        text.append(f" The ratio is to the tokens of {paper.short_labels[verdict.unit]}.")
    sections = [list(rows(tier)) for tier in verdict.suite.tiers if verdict.of(tier)]
    return Table(NAME, text, headers, sections, left="ll")


def caption(verdict: Verdict) -> Text:
    text: list[Text] = ["Code size against speed, as geometric means over the same ", verdict.count]
    text.append(
        ". Up and to the left is better. Hollow marks are plain kernels, and filled ones tuned."
    )
    if verdict.has_intervals:
        text += [" Bars are ", CONFIDENCE, " intervals over tasks."]
    return text


def draw(verdict: Verdict, style: Style) -> Figure:
    figure = Figure(figsize=(style.column_inches, 2.9), layout="constrained")
    axes, points, legend = figure.subplots(), verdict.points, []
    plots.mark_parity(axes)
    for name in dict.fromkeys(name for name, _ in sorted(points, key=points.__getitem__)):
        look, label = style.looks[name], verdict.paper.short_labels[name]
        path = [points[name, tier] for tier in TIERS if (name, tier) in points]
        pen: dict[str, Any] = {"color": look.colour, "marker": look.marker, "markevery": []}
        legend += axes.plot(*zip(*path, strict=True), linewidth=1, label=label, **pen)
    for (name, tier), (x, y) in points.items():
        look = style.looks[name]
        if interval := verdict.standings[name, tier].speed.interval_over_tasks:
            axes.plot([x, x], interval, color=look.colour, linewidth=0.5, alpha=0.6, zorder=1)
        face = "white" if tier == "plain" else look.colour
        axes.plot(x, y, marker=look.marker, color=look.colour, markerfacecolor=face, zorder=3)
    plots.logarithmic(axes)
    axes.set_yscale("linear")
    axes.tick_params(labelsize=_SIZE)
    axes.set_xlabel("Tokens of kernel and launch", size=_SIZE)
    axes.set_ylabel(f"Speed-up over {verdict.paper.baseline_label}", size=_SIZE)
    return style.finish(figure, "", legend, _SIZE)
