"""The code metrics, a table for each tier."""

from dslbench.report.code_views import CodeSet, code_sets
from dslbench.report.fitting import Page
from dslbench.report.latex import MISSING, Table, bold, cell, document, escape
from dslbench.results import FORWARD, Record, passed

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
    return document(list(map(code_table, code_sets(records))), Page())


def code_table(code: CodeSet) -> Table:
    sections = [_rows(escape(name), rows, code.labels) for name, rows in code.operators.items()]
    for total in code.totals:
        whole = {dsl: code.labels[dsl] for dsl in total.records}
        sections.append(_rows(f"Total of {len(total.operators)}", total.records, whole))
    caption = (
        f"Code size of the {code.tier} tier: {_CAPTIONS[code.tier]} Every column counts the "
        "kernel, its launch and the helpers that they reach, unless it says otherwise. A total "
        "covers the operators that all its DSLs have, and counts each helper once. The better "
        "value is bold: the lower, except for the maintainability index MI."
    )
    headers = [("", "Operator"), ("", "DSL"), *((group, title) for _, group, title, _ in _COLUMNS)]
    if code.direction != FORWARD:
        caption += " These are the backward passes. One that only reuses kernels has only helpers."
    return Table(f"code-{code.name}", caption, headers, sections, left="ll")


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
