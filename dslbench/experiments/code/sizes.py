"""The code metrics: a table for each tier and direction, with totals."""

import functools
from collections.abc import Iterable, Iterator
from dataclasses import dataclass

from dslbench.experiments.code import CodeRecord, Piece
from dslbench.experiments.code.metrics import measure
from dslbench.report.boards import coverages
from dslbench.report.paper import Paper, groups, records_by
from dslbench.report.tables import Row, Table, cell
from dslbench.report.text import Formula, Number, Text, bold_if
from dslbench.results.names import FORWARD, row_name
from dslbench.results.records import passed
from ops import TIERS

# The metric, its group, its title and its decimals.
_COLUMNS: tuple[tuple[str, str, Text, int], ...] = (
    ("tokens", "Tokens", "all", 0),
    ("own_tokens", "Tokens", "no helpers", 0),
    ("loc", "Lines", "LOC", 0),
    ("lloc", "Lines", "LLOC", 0),
    ("sloc", "Lines", "SLOC", 0),
    ("cyclomatic", "", Formula("$G$", "G"), 0),
    ("vocabulary", "Halstead", "η", 0),
    ("length", "Halstead", Formula("$N$", "N"), 0),
    ("volume", "Halstead", Formula("$V$", "V"), 1),
    ("difficulty", "Halstead", Formula("$D$", "D"), 2),
    ("maintainability", "", "MI", 1),
)
_CAPTIONS = {
    "plain": "the same algorithm in each DSL.",
    "tuned": "each tuned path, and the plain kernel to which it leaves the other inputs.",
}


@dataclass(frozen=True)
class Total:
    """Over operators that all of some DSLs have."""

    operators: list[str]
    records: dict[str, CodeRecord]


@dataclass(frozen=True)
class CodeSet:
    """One tier in one direction."""

    tier: str
    direction: str
    labels: dict[str, str]
    operators: dict[str, dict[str, CodeRecord]]

    @property
    def name(self) -> str:
        return self.tier + f"-{self.direction}" * (self.direction != FORWARD)

    @functools.cached_property
    def totals(self) -> list[Total]:
        has = {
            dsl: {name for name, rows in self.operators.items() if passed(rows.get(dsl))}
            for dsl in self.labels
        }

        def total(covered: list[str]) -> Total:
            whole = (dsl for dsl in self.labels if has[dsl] >= set(covered))
            return Total(covered, {d: _sum(self.operators[o][d] for o in covered) for d in whole})

        return list(map(total, coverages(has.values())))


def code_sets(paper: Paper) -> Iterator[CodeSet]:
    for direction, directed in groups(paper.frame(CodeRecord), "direction").items():
        tiers = groups(directed, "variant")
        for tier in filter(tiers.__contains__, TIERS):
            operators = {
                row_name(operator, direction): records_by(same, "backend")
                for operator, same in groups(tiers[tier], "operator").items()
            }
            yield CodeSet(tier, direction, paper.labels_in(tiers[tier]), operators)


def _sum(records: Iterable[CodeRecord]) -> CodeRecord:
    """What is one operator's helper and another's own code is no helper of the whole."""
    pieces: dict[str, Piece] = {}
    for record in records:
        pieces |= {p.name: p for p in record.counted if p.name not in pieces or not p.helper}
    return record.but(counted=list(pieces.values()), metrics=measure(pieces.values()))


def code_table(code: CodeSet) -> Table:
    sections = [_rows(name, records, code.labels) for name, records in code.operators.items()]
    for total in code.totals:
        whole = {dsl: code.labels[dsl] for dsl in total.records}
        sections.append(_rows(f"Total of {len(total.operators)}", total.records, whole))
    caption = (
        f"Code size of the {code.tier} tier: {_CAPTIONS[code.tier]} Every column counts the "
        "kernel, its launch and the helpers that they reach, unless it says otherwise. A total "
        "covers the operators that all its DSLs have, and counts each helper once. The better "
        "value is bold: the lower, except for the maintainability index MI."
    )
    if code.direction != FORWARD:
        caption += " These are the backward passes. One that only reuses kernels has only helpers."
    headers = ["Operator", "DSL", *((group, title) for _, group, title, _ in _COLUMNS)]
    return Table(f"code-{code.name}", caption, headers, sections, left="ll")


def _rows(title: str, records: dict[str, CodeRecord], dsls: dict[str, str]) -> list[Row]:
    rows: list[list[Text]] = [[title * (not at), label] for at, label in enumerate(dsls.values())]
    for metric, _, _, decimals in _COLUMNS:
        counted = (record for record in records.values() if passed(record))
        values = {one.backend: round(getattr(one.metrics, metric), decimals) for one in counted}
        best = (max if metric == "maintainability" else min)(values.values(), default=None)
        for row, dsl in zip(rows, dsls, strict=True):
            if dsl in values:
                wins = values[dsl] == best and len(set(values.values())) > 1
                row.append(bold_if(wins, Number(values[dsl], f".{decimals}f")))
            else:
                row.append(cell(records.get(dsl), str) if metric == "tokens" else None)
    return list(rows)
