"""The code metrics, a table for each tier."""

from dslbench.metrics.measure import measure
from dslbench.metrics.reach import Piece
from dslbench.report.latex import MISSING, Table, bold, cell, document, escape
from dslbench.report.views import by_direction, coverages, group, labels
from dslbench.results import FORWARD, Record, passed
from ops import TIERS

# The metric, its group, its title and its decimals.
_COLUMNS = (
    ("tokens", "Tokens", "all", 0),
    ("own_tokens", "Tokens", "no helpers", 0),
    ("loc", "Lines", "LOC", 0),
    ("lloc", "Lines", "LLOC", 0),
    ("sloc", "Lines", "SLOC", 0),
    ("cyclomatic", "", "$G$", 0),
    ("vocabulary", "Halstead", r"$\eta$", 0),
    ("length", "Halstead", "$N$", 0),
    ("volume", "Halstead", "$V$", 1),
    ("difficulty", "Halstead", "$D$", 2),
    ("maintainability", "", "MI", 1),
)
_CAPTIONS = {
    "plain": "the same algorithm in each DSL.",
    "tuned": "each tuned path, and the plain kernel to which it leaves the other inputs.",
}


def code_document(records: list[Record]) -> str:
    return document(
        [
            _table(tier, direction, [record for record in directed if record["variant"] == tier])
            for direction, directed in by_direction(records).items()
            for tier in TIERS
            if any(record["variant"] == tier for record in directed)
        ]
    )


def _table(tier: str, direction: str, records: list[Record]) -> Table:
    dsls = labels(records)
    operators = {
        operator: {record["backend"]: record for record in rows}
        for (operator,), rows in sorted(group(records, "operator").items())
    }
    sections = [_rows(escape(operator), rows, dsls) for operator, rows in operators.items()]
    has = {dsl: {op for op, rows in operators.items() if passed(rows.get(dsl))} for dsl in dsls}
    for covered in coverages(has.values()):
        whole = {dsl: label for dsl, label in dsls.items() if has[dsl] >= set(covered)}
        totals = {dsl: _total([operators[op][dsl] for op in covered]) for dsl in whole}
        sections.append(_rows(f"Total of {len(covered)}", totals, whole))
    caption = (
        f"Code size of the {tier} tier: {_CAPTIONS[tier]} Every column counts the kernel, its "
        "launch and the helpers that they reach, unless it says otherwise. A total covers the "
        "operators that all its DSLs have, and counts each helper once. The better value is bold: "
        "the lower, except for the maintainability index MI."
    )
    headers = [("", "Operator"), ("", "DSL"), *((group, title) for _, group, title, _ in _COLUMNS)]
    if direction == FORWARD:
        return Table(f"code-{tier}", caption, headers, sections, left="ll")
    caption += " These are the backward passes. One that only reuses kernels has only helpers."
    return Table(f"code-{tier}-{direction}", caption, headers, sections, left="ll")


def _total(records: list[Record]) -> Record:
    """What is one operator's helper and another's own code is no helper of the whole."""
    pieces: dict[str, Piece] = {}
    for piece in (piece for record in records for piece in record["counted"]):
        if piece["name"] not in pieces or not piece["helper"]:
            pieces[piece["name"]] = piece
    return {"status": "ok", "metrics": measure(pieces.values())}


def _rows(title: str, records: dict[str, Record], dsls: dict[str, str]) -> list[list[str]]:
    rows = [
        [title if place == 0 else "", escape(label)] for place, label in enumerate(dsls.values())
    ]
    for metric, _, _, decimals in _COLUMNS:
        values = {
            dsl: round(record["metrics"][metric], decimals)
            for dsl, record in records.items()
            if passed(record)
        }
        best = (max if metric == "maintainability" else min)(values.values(), default=None)
        for row, dsl in zip(rows, dsls, strict=True):
            if dsl in values:
                text = f"{values[dsl]:.{decimals}f}"
                wins = values[dsl] == best and len(set(values.values())) > 1
                row.append(bold(text) if wins else text)
            else:
                row.append(cell(records.get(dsl), str) if metric == "tokens" else MISSING)
    return rows
