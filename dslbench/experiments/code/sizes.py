"""The code metrics: a table for each tier and direction, with totals, and one of the runtimes."""

import functools
import itertools
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, field

from dslbench.experiments.code import RUNTIME, CodeRecord, Piece
from dslbench.experiments.code.metrics import measure, measured
from dslbench.experiments.code.standing import Sizes, ranked, size_cell, sizes_of
from dslbench.report.boards import common, coverages
from dslbench.report.paper import Paper
from dslbench.report.tables import Row, Table, under
from dslbench.report.text import Emphasis, Formula, Number, Text, bold_if, listed
from dslbench.results.names import DIRECTIONS, FORWARD, split_name
from dslbench.results.records import passed
from ops import TIERS

# The metric, its group, its title and its decimals.
_COLUMNS: tuple[tuple[str, str, Text, int], ...] = (
    ("kernel_tokens", "Tokens", "kernel", 0),
    ("launch_tokens", "Tokens", "launch", 0),
    ("tokens", "Tokens", "both", 0),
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

Counts = Callable[[CodeRecord | None], bool]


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
    sizes: Sizes
    _sums: dict[tuple[str, ...], CodeRecord] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return self.tier + f"-{self.direction}" * (self.direction != FORWARD)

    @functools.cached_property
    def totals(self) -> list[Total]:
        return self.totals_where(ranked)

    def totals_where(self, counts: Counts) -> list[Total]:
        has = (self.operators_of(dsl, counts) for dsl in self.labels)
        return [self.total(covered, counts) for covered in coverages(has)]

    def operators_of(self, dsl: str, counts: Counts = ranked) -> set[str]:
        return {name for name, records in self.operators.items() if counts(records.get(dsl))}

    def total(self, covered: list[str], counts: Counts = ranked) -> Total:
        whole = [dsl for dsl in self.labels if self.operators_of(dsl, counts) >= {*covered}]
        for dsl in whole:
            if (dsl, *covered) not in self._sums:
                self._sums[dsl, *covered] = _sum([self.operators[name][dsl] for name in covered])
        return Total(covered, {dsl: self._sums[dsl, *covered] for dsl in whole})


def common_totals(sets: list[CodeSet], direction: str) -> list[tuple[CodeSet, Total]]:
    """For each tier, over the same operators: those that the DSLs share."""
    tiers = [code for code in sets if code.direction == direction]
    having: dict[str, set[str]] = {}
    for code in tiers:
        for dsl in code.labels:
            having[dsl] = having.get(dsl, {*code.operators}) & code.operators_of(dsl)
    shared = common({dsl: sorted(names) for dsl, names in having.items()})
    return [(code, code.total(shared)) for code in tiers if shared]


def code_sets(paper: Paper) -> Iterator[CodeSet]:
    sizes = sizes_of(paper)
    for direction, tier in itertools.product(DIRECTIONS, TIERS):
        operators: dict[str, dict[str, CodeRecord]] = {}
        for (name, dsl, variant), record in sizes.records.items():
            if (split_name(name)[1], variant) == (direction, tier):
                operators.setdefault(name, {})[dsl] = record
        found = {dsl: one.label for records in operators.values() for dsl, one in records.items()}
        if labels := {dsl: found[dsl] for dsl in paper.labels if dsl in found}:
            yield CodeSet(tier, direction, labels, operators, sizes)


def _union(records: Iterable[CodeRecord]) -> list[Piece]:
    """What is one operator's helper and another's own code is no helper of the whole."""
    pieces: dict[str, Piece] = {}
    for record in records:
        pieces |= {p.name: p for p in record.counted if p.name not in pieces or not p.helper}
    return list(pieces.values())


def _sum(records: list[CodeRecord]) -> CodeRecord:
    metrics, net, _ = measured(pieces := _union(records))
    return records[0].but(counted=pieces, metrics=metrics, net=net, unranked="")


def code_tables(sets: list[CodeSet]) -> list[Table]:
    return [*map(_code_table, sets), *_runtime_tables(sets)]


def _code_table(code: CodeSet) -> Table:
    sections = [_rows(name, records, code.labels) for name, records in code.operators.items()]
    for total in code.totals:
        sections.append(_rows(f"Total of {len(total.operators)}", total.records, code.labels))
    caption = (
        f"Code size of the {code.tier} tier: {_CAPTIONS[code.tier]} Every column counts the "
        "kernel, its launch and the helpers that they reach, unless it says otherwise, and none "
        "counts the backend's runtime. A total covers the operators in which all its DSLs have a "
        "rank, and counts each helper once. The better value is bold: the lower, except for the "
        "maintainability index MI. A DSL with a cause in brackets has no rank."
    )
    if code.direction != FORWARD:
        caption += " These are the backward passes. One that only reuses kernels has only helpers."
    headers = ["Operator", "DSL", *((group, title) for _, group, title, _ in _COLUMNS)]
    return Table(f"code-{code.name}", caption, headers, sections, left="ll")


def _rows(title: str, records: dict[str, CodeRecord], labels: dict[str, str]) -> list[Row]:
    rows: dict[str, list[Text]] = {}
    for place, dsl in enumerate(filter(records.__contains__, labels)):
        record = records[dsl]
        rows[dsl] = [title * (not place), labels[dsl]]
        if not passed(record):
            rows[dsl] += [size_cell(record), *[None] * (len(_COLUMNS) - 1)]
        elif record.unranked:
            rows[dsl][1] = labels[dsl], " (", Emphasis(record.unranked), ")"
    counted = {dsl: record for dsl, record in records.items() if passed(record)}
    for metric, _, _, decimals in _COLUMNS:
        figures = {dsl: getattr(record.net, metric) for dsl, record in counted.items()}
        values = {dsl: round(one, decimals) for dsl, one in figures.items() if one is not None}
        rivals = {dsl: value for dsl, value in values.items() if ranked(records[dsl])}
        best = (max if metric == "maintainability" else min)(rivals.values(), default=None)
        for dsl in counted:
            wins = len(set(rivals.values())) > 1 and rivals.get(dsl) == best
            rows[dsl].append(
                bold_if(wins, Number(values[dsl], f".{decimals}f")) if dsl in values else None
            )
    return list(rows.values())


def counted_by_dsl(sets: list[CodeSet]) -> dict[str, list[CodeRecord]]:
    found: dict[str, list[CodeRecord]] = {dsl: [] for code in sets for dsl in code.labels}
    for record in filter(passed, sets[0].sizes.records.values() if sets else ()):
        found[record.backend].append(record)
    return {dsl: records for dsl, records in found.items() if records}


def runtime_of(records: list[CodeRecord]) -> list[Piece]:
    return [piece for piece in _union(records) if piece.part == RUNTIME]


def _runtime_tables(sets: list[CodeSet]) -> Iterator[Table]:
    rows, notes = list[Row](), list[str]()
    for records in counted_by_dsl(sets).values():
        runtime, label = measure(runtime_of(records)), records[0].label
        libraries = listed(sorted({name for one in records for name in one.not_counted}), room=60)
        rows.append([label, libraries or None, runtime.tokens, runtime.sloc, runtime.cyclomatic])
        if reasons := list(dict.fromkeys(one.reason for one in records if one.reason)):
            notes.append(f"{label}: {reasons[0]}." + " There are more." * (len(reasons) > 1))
    caption = (
        "Each backend's runtime, as far as these operators reach it: the code that builds, caches "
        "and calls its kernels. Beside it are the packages and headers that its code uses, and "
        "that are not counted."
    )
    headers = ["DSL", "Not counted", *under("Runtime", ["tokens", "SLOC", Formula("$G$", "G")])]
    if rows:
        yield Table("code-runtime", " ".join([caption, *notes]), headers, [rows], left="ll")
