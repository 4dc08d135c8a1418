"""Code size, how its order depends on the metric, and the listings."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

from dslbench.experiments.code import CodeRecord, Metrics
from dslbench.experiments.code.anatomy import ESCAPES, escapes
from dslbench.experiments.code.listings import listings
from dslbench.experiments.code.ranking import ranking_tables
from dslbench.experiments.code.sizes import CodeSet, code_sets, code_table
from dslbench.experiments.compile import CompileRecord
from dslbench.report import bars
from dslbench.report.chapter import APPENDIX, CODE, Chapter, Section
from dslbench.report.macros import Macros, unusual
from dslbench.report.paper import Paper, groups, records_by
from dslbench.report.tables import Row, Table
from dslbench.results.names import DIRECTIONS, FORWARD, row_name
from dslbench.results.records import passed
from ops import TIERS

_LISTINGS_NOTE = (
    "Each function is listed once: under its own operator, or else where it is first used. The "
    "tuned tier lists only what it adds."
)


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        self.frame, self.sets = paper.frame(CodeRecord), list(code_sets(paper))

    def sections(self) -> Iterable[Section]:
        tables = [*ranking_tables(self.sets), *map(code_table, self.sets)]
        yield Section("Code size", tables, bars.drawings(self._charts(), self.style), place=CODE)
        tiling = self.paper.alias("ninetoothed")
        yield Section("Kernels", list(_escape_tables(self.sets, tiling)), place=CODE + 2)
        if listed := list(listings(self.sets, self.paper.results.of(CompileRecord), tiling)):
            yield Section("Listings", paragraphs=[_LISTINGS_NOTE], listings=listed, place=APPENDIX)

    def macros(self) -> Macros:
        for code in self.sets:
            for dsl in code.labels:
                if total := next((total for total in code.totals if dsl in total.records), None):
                    words = f"tokens {dsl} {code.tier} {unusual(code.direction, FORWARD)}"
                    yield words, total.records[dsl].metrics.tokens
                    yield f"{words} cases", len(total.operators)

    def files(self) -> Iterable[tuple[str, Any]]:
        yield "code_evaluation.tex", list(map(code_table, self.sets))
        columns = ["operator", "direction", "backend", "variant", "status", *Metrics.model_fields]
        yield "code_metrics.csv", self.frame.reindex(columns=columns).convert_dtypes()
        counted = filter(passed, self.paper.results.of(CodeRecord))
        reports = {f"{one.backend}/{one.variant}/{one.operator}": one.radon for one in counted}
        for name in ("cc", "mi", "raw", "hal"):
            yield f"{name}.json", {key: report[name] for key, report in reports.items()}

    def _charts(self) -> Iterator[bars.Chart]:
        for direction, frame in groups(self.frame, "direction").items():
            found = records_by(frame, "operator", "backend", "variant")
            operators = list(frame.operator.unique())
            series = []
            for (dsl, label), tier in itertools.product(self.paper.labels_in(frame).items(), TIERS):
                records = (found.get((operator, dsl, tier)) for operator in operators)
                tokens = [bars.bar(record, lambda one: one.metrics.tokens) for record in records]
                series.append(bars.Series(f"{label}, {tier}", dsl, tokens, hollow=tier == "plain"))
            name, title = row_name("code_size", direction), f"Code size, {direction}"
            rows = [row_name(operator, direction) for operator in operators]
            axis = "Tokens, with helpers (fewer is better)"
            yield bars.Chart(name, title, axis, rows, series, spec=".0f")


def _escape_tables(sets: list[CodeSet], dsl: str) -> Iterator[Table]:
    for direction in DIRECTIONS:
        tiers = [code for code in sets if code.direction == direction and dsl in code.labels]
        counts = {
            name: [escapes(code.operators[name][dsl].counted) for code in tiers]
            for name in (tiers[0].operators if tiers else ())
            if all(passed(code.operators.get(name, {}).get(dsl)) for code in tiers)
        }
        if not counts:
            continue
        rows: list[Row] = [[op, *(n for one in counts[op] for n in one.values())] for op in counts]
        staying = " and ".join(
            f"{sum(not any(found[place].values()) for found in counts.values())} {code.tier}"
            for place, code in enumerate(tiers)
        )
        caption = (
            f"How often a kernel of {tiers[0].labels[dsl]} leaves its tiling model ({direction}): "
            "to index a tensor's source, to use a pointer, or to read a program id. Helpers count, "
            f"and the tuned tier includes the plain. Of {len(counts)} operators, {staying} "
            "never do."
        )
        headers = ["Operator", *((code.tier, kind) for code in tiers for kind in ESCAPES)]
        yield Table(f"escapes-{direction}", caption, headers, [rows])
