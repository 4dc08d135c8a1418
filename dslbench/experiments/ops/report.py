"""The operators' tables, figures and macros."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from dslbench.experiments.code.standing import Sizes, sizes_of
from dslbench.experiments.ops import breakdown, findings, scatter, tables
from dslbench.experiments.ops.ratios import ratio_tables
from dslbench.experiments.ops.suites import Mean, Suite, suites
from dslbench.experiments.ops.verdict import verdict_of
from dslbench.report import bars
from dslbench.report.boards import Duel, Duels
from dslbench.report.chapter import OPENING, Chapter, Headline, Section
from dslbench.report.macros import Macros, ratio_macros, unusual
from dslbench.report.paper import Paper
from dslbench.report.sheets import sheet, time_in
from dslbench.report.tables import Table
from dslbench.report.text import Number, Text
from dslbench.results.names import FORWARD, MODELS, PAPER, YARDSTICKS
from ops import BASELINE, TIERS

# Whatever was run, the CSV's first columns are these.
_FIRST_COLUMNS = {"ninetoothed": "NineToothed", "triton": "Triton", BASELINE: "PyTorch"}


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        self.suites = suites(paper)
        self.sizes = sizes_of(paper)
        self.verdict = verdict_of(paper, self.suites, self.sizes)

    def findings(self) -> Iterable[Section]:
        if self.verdict:
            yield findings.finding(self.verdict, self.style)
            yield breakdown.finding(self.verdict, self.suites)

    def threats(self) -> Iterable[Text]:
        return [findings.threat(self.verdict)] if self.verdict else ()

    def sections(self) -> Iterable[Section]:
        verdicts = scatter.sizes_against_speeds(self.suites, self.sizes, self.style)
        yield Section("All means", figures=verdicts, place=OPENING)
        charts = (chart for suite in self.suites for chart in _charts(suite))
        figures = scatter.rooflines(self.suites, self.style) | bars.drawings(charts, self.style)
        own = [table for suite in self.suites for table in self._tables(suite)]
        yield Section("Operators", own, figures)

    def _tables(self, suite: Suite) -> Iterator[Table]:
        yield tables.times(suite)
        if not suite.interpreted:
            yield from ratio_tables(suite, self.sizes)
            yield from (tables.rates(suite), tables.host_times(suite), tables.first_calls(suite))
        yield tables.errors(suite)

    def headlines(self) -> Iterable[list[Headline]]:
        for suite in self.suites:
            means = ((tier, mean) for tier in suite.tiers for mean in suite.mean_speedups(tier))
            yield [self._line(suite, tier, mean) for tier, mean in means]

    def _line(self, suite: Suite, tier: str, mean: Mean) -> Headline:
        tasks = f"{suite.direction}, {suite.size}, {suite.dtype}"
        pairs = {name: (suite.baseline, name) for name in suite.compared}
        ratios = {name: mean.ratios.get(pair) for name, pair in pairs.items()}
        sizes = self._sizes(mean, tier), self.sizes.unit
        return Headline(tasks, tier, mean.title, ratios, mean.coverage, *sizes)

    def _sizes(self, mean: Mean, tier: str) -> dict[str, float]:
        """Over the same operators as the speed, for each backend that has both."""
        ratios = {
            dsl: self.sizes.ratio(mean.covered, dsl, tier) for pair in mean.ratios for dsl in pair
        }
        return {dsl: ratio for dsl, ratio in ratios.items() if ratio}

    def macros(self) -> Macros:
        for suite in self.suites:
            for tier in suite.tiers:
                for name in suite.taking_part(suite.compared, tier):
                    yield from _macros(suite, tier, name, self.sizes)
        yield from self.verdict.macros() if self.verdict else ()

    def files(self) -> Iterable[tuple[str, Any]]:
        names = self.paper.labels
        columns = {}
        for name, title in _FIRST_COLUMNS.items():
            alias, variant = self.paper.alias(name), "eager" if name == BASELINE else "tuned"
            columns[alias, variant] = names.get(alias, title if alias == name else alias)
        for backend, variant in (column for suite in self.suites for column in suite.columns):
            columns.setdefault((backend, variant), f"{names[backend]} ({variant})")
        rows = (
            [name, *(time_in(task.records.get(one), 1e3, ".6g") for one in columns), suite.dtype]
            for suite in self.suites
            for name, task in suite.tasks.items()
        )
        header = "Task", *columns.values(), "Dtype"
        yield "microbenchmark_data.csv", sheet(self.paper, header, rows)

    def duels(self) -> Duels:
        for suite in self.suites:
            for tier in suite.tiers:
                for one, other in itertools.combinations(suite.taking_part(suite.rivals, tier), 2):
                    for mean in suite.means(tier, [(other, one)]):
                        case = f"mean of {mean.title}, {suite.name}, {tier}"
                        ratio = mean.ratios.get((other, one))
                        yield Duel(case, one, other, tuple(mean.covered)), ratio
        for suite in self.suites:
            for task in suite.tasks.values():
                yield from task.duels_by_tier(f"{task.first.name}, {suite.size}, {suite.dtype}")


def _charts(suite: Suite) -> Iterator[bars.Chart]:
    yield bars.times_chart(suite, "operator", "Operator times", "Device", suite.in_a_figure)
    series = []
    for name, tier in itertools.product(suite.compared, TIERS):
        label = f"{suite.marked(name)}, {'against ' * (name == BASELINE)}{tier}"
        series.append(bars.speedups(suite, name, tier)._replace(label=label))
    if series:
        yield bars.speedups_chart(suite, "operator", suite.in_a_figure, series)


def _macros(suite: Suite, tier: str, name: str, sizes: Sizes) -> Macros:
    setting = f"{name} {tier} {unusual(suite.size, PAPER)} {unusual(suite.dtype, 'float16')}"
    words = f"speedup {setting}"
    pair, direction = (suite.baseline, name), unusual(suite.direction, FORWARD)
    having = [mean for mean in suite.mean_speedups(tier) if pair in mean.ratios]
    scopes = {"core": having[0]} if having and having[0].core else {}
    scopes |= {"mean": max(having, key=lambda mean: len(mean.covered))} if having else {}
    for scope, mean in scopes.items():
        yield from ratio_macros(f"{words} {direction} {scope}", mean.ratios[pair])
        yield f"{words} {direction} {scope} cases", len(mean.covered)
        if suite.size == MODELS:
            yield from ratio_macros(f"{words} {direction} worst", mean.ratios[pair].worst)
        if size := sizes.ratio(mean.covered, name, tier):
            yield f"code size {setting} {direction} {scope}", Number(size, ".2f")
    for task in suite.tasks.values() if tier == "tuned" else ():
        for above in (suite.baseline, *YARDSTICKS):
            if ratio := task.ratio(above, name):
                over = f"over {above}" * (above != suite.baseline)
                yield f"{words} {task.first.name} {over}", Number(ratio.value, ".2f")
