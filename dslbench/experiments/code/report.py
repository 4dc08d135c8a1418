"""Code size, how its order depends on the metric, and the listings."""

import itertools
from collections.abc import Iterable, Iterator
from typing import Any

import pandas as pd

from dslbench.experiments.code import CodeRecord, Metrics, findings
from dslbench.experiments.code.anatomy import ESCAPES, escapes
from dslbench.experiments.code.listings import listing_files, listings, source_files
from dslbench.experiments.code.metrics import tokens_in
from dslbench.experiments.code.ranking import ranking_tables
from dslbench.experiments.code.sizes import (
    CodeSet,
    Total,
    code_sets,
    code_tables,
    common_totals,
    counted_by_dsl,
    runtime_of,
)
from dslbench.experiments.code.standing import AXIS, sizes_of
from dslbench.experiments.compile import CompileRecord
from dslbench.report import bars, manuscript
from dslbench.report.chapter import APPENDIX, CODE, Chapter, Section
from dslbench.report.macros import Macros, unusual
from dslbench.report.paper import Paper
from dslbench.report.tables import Row, Table
from dslbench.report.text import Text
from dslbench.results.names import DIRECTIONS, FORWARD, row_name
from dslbench.results.records import passed
from ops import TIERS

_PARTS = ("kernel_tokens", "launch_tokens")
_LISTINGS_NOTE = (
    "Each function is listed once: under its own operator, or else where it is first used. The "
    "tuned tier lists only what it adds."
)


class Report(Chapter):
    def __init__(self, paper: Paper) -> None:
        super().__init__(paper)
        self.records, self.sets = sizes_of(paper).records, list(code_sets(paper))
        self.common = {way: common_totals(self.sets, way) for way in DIRECTIONS}
        self.shown = next(filter(None, self.common.values()), [])
        counted = counted_by_dsl(self.sets).items()
        self.runtimes = {dsl: tokens_in(runtime_of(records)) for dsl, records in counted}

    def setup(self) -> Iterable[Text]:
        return [findings.SETUP] * bool(self.shown)

    def findings(self) -> Iterable[Section]:
        return findings.findings(self.paper, self.shown, self.runtimes) if self.shown else ()

    def threats(self) -> Iterable[Text]:
        return findings.threats(self.shown) if self.shown else ()

    def sections(self) -> Iterable[Section]:
        tables = [*ranking_tables(self.sets), *code_tables(self.sets)]
        yield Section("Code size", tables, bars.drawings(self._charts(), self.style), place=CODE)
        tiling = self.paper.alias("ninetoothed")
        yield Section("Kernels", list(_escape_tables(self.sets, tiling)), place=CODE + 2)
        if listed := list(listings(self.sets, self.paper.results.of(CompileRecord), tiling)):
            yield Section("Listings", paragraphs=[_LISTINGS_NOTE], listings=listed, place=APPENDIX)

    def macros(self) -> Macros:
        for code in self.sets:
            totals = [*code.totals, *code.totals_where(passed)]  # A total is no rank.
            for dsl in code.labels:
                if total := next((total for total in totals if dsl in total.records), None):
                    yield from _total_macros(code, total, dsl)
        for code, total in itertools.chain(*self.common.values()):
            for dsl in total.records:
                yield from _total_macros(code, total, dsl, "common")
        yield from ((f"runtime tokens {dsl}", tokens) for dsl, tokens in self.runtimes.items())

    def files(self) -> Iterable[tuple[str, Any]]:
        yield "code_evaluation.tex", code_tables(self.sets)
        for name, source in listing_files(self.records.values()):
            yield f"{manuscript.FOLDER}/listings/{name}", source
        columns = ["operator", "direction", "backend", "variant", "status", *Metrics.model_fields]
        columns += [
            *(f"net_{name}" for name in Metrics.model_fields if name not in _PARTS),
            "unranked",
        ]
        frame = pd.DataFrame([record.columns() for record in self.records.values()])
        yield "code_metrics.csv", frame.reindex(columns=columns).convert_dtypes()
        counted = sorted(
            (one for one in self.records.values() if passed(one) and one.radon),
            key=lambda one: one.key,
        )
        reports = {f"{one.backend}/{one.variant}/{one.operator}": one.radon for one in counted}
        for name in ("cc", "mi", "raw", "hal"):
            yield f"{name}.json", {key: report[name] for key, report in reports.items()}

    def sources(self) -> Iterable[tuple[str, str]]:
        return source_files(self.records.values())

    def _charts(self) -> Iterator[bars.Chart]:
        for direction in DIRECTIONS:
            sets = [code for code in self.sets if code.direction == direction]
            rows = list(dict.fromkeys(name for code in sets for name in code.operators))
            labels = {dsl: label for code in reversed(sets) for dsl, label in code.labels.items()}
            series = []
            for (dsl, label), tier in itertools.product(labels.items(), TIERS):
                tokens = [_bar(self.records.get((row, dsl, tier))) for row in rows]
                series.append(bars.Series(f"{label}, {tier}", dsl, tokens, hollow=tier == "plain"))
            name, title = row_name("code_size", direction), f"Code size, {direction}"
            yield bars.Chart(name, title, AXIS, rows, series, spec=".0f")


def _total_macros(code: CodeSet, total: Total, dsl: str, scope: str = "") -> Macros:
    words = f"tokens {dsl} {code.tier} {unusual(code.direction, FORWARD)} {scope}".strip()
    metrics = total.records[dsl].metrics
    yield words, metrics.tokens
    yield f"{words} cases", len(total.operators)
    yield f"kernel {words}", metrics.kernel_tokens
    yield f"launch {words}", metrics.launch_tokens


def _bar(record: CodeRecord | None) -> float | str:
    return (record and record.unranked) or bars.bar(record, lambda one: one.net.tokens)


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
