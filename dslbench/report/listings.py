"""Each operator's code in all DSLs, side by side as columns of plain text."""

import itertools
import textwrap
from collections.abc import Callable, Iterator
from typing import NamedTuple

from dslbench.metrics.anatomy import escapes
from dslbench.metrics.reach import Piece
from dslbench.report.code_views import CodeSet
from dslbench.results import Record, passed

# In characters: a landscape page in LaTeX's smallest type, and the longest line of our source.
_PAGE, _LINE = 258, 100
_MOST_COLUMNS = 3
_RULE = " | "


class Listing(NamedTuple):
    title: str
    columns: list[list[str]]

    def text(self, printable: Callable[[str], str] = str) -> str:
        starts = range(0, len(self.columns), _MOST_COLUMNS)
        blocks = (self.columns[start : start + _MOST_COLUMNS] for start in starts)
        return "\n\n".join(_side_by_side(block, printable) for block in blocks)


def listings(sets: list[CodeSet], compiled: list[Record], tiling_dsl: str) -> Iterator[Listing]:
    """A piece is listed once: as its operator's own, or else where it is first used."""
    kernels = {(r["operator"], r["backend"], r["variant"]): r for r in filter(passed, compiled)}
    rows = [
        (name, code.tier, [records[dsl] for dsl in code.labels if passed(records.get(dsl))])
        for code in sets
        for name, records in code.operators.items()
    ]
    order = {name: place for place, name in enumerate(dict.fromkeys(row[0] for row in rows))}
    every = (piece for *_, records in rows for record in records for piece in record["counted"])
    owned, shown = {piece["name"] for piece in every if not piece["helper"]}, set[str]()

    def new_pieces(record: Record) -> list[Piece]:
        pieces = [
            piece
            for piece in record["counted"]
            if piece["name"] not in shown and not (piece["helper"] and piece["name"] in owned)
        ]
        shown.update(piece["name"] for piece in pieces)
        return pieces

    for name, tier, records in sorted(rows, key=lambda row: order[row[0]]):
        pieces = list(map(new_pieces, records))
        if any(pieces):
            columns = [
                _heading(record, kernels.get((name, record["backend"], tier)), tiling_dsl)
                + _source(own)
                for record, own in zip(records, pieces, strict=True)
            ]
            yield Listing(f"{name}, {tier}", columns)


def _heading(record: Record, compiled: Record | None, tiling_dsl: str) -> list[str]:
    lines = [f"{record['label']}: {record['metrics']['tokens']} tokens with helpers"]
    lines += [
        "{name}: {registers} registers, {spill_bytes} bytes spilled, {shared_bytes} bytes shared, "
        "{warps} warps".format(**kernel)
        for kernel in (compiled["compiled"] if compiled else ())
    ]
    if record["backend"] == tiling_dsl:
        uses = (f"{kind} {count}" for kind, count in escapes(record["counted"]).items())
        lines.append(f"Leaves the tiling model: {', '.join(uses)}")
    return [f"# {' '.join(line.split())}" for line in lines]


def _source(pieces: list[Piece]) -> list[str]:
    """The operator's own code first, and then each file of helpers under its name."""
    lines = []
    inside_out = pieces[::-1]  # They were found from the launch inwards.
    ordered = sorted(inside_out, key=lambda piece: (piece["helper"], _module(piece)))
    for module, same in itertools.groupby(ordered, _module):
        lines += ["", f"# {module}"]
        for piece in same:
            lines += ["", *piece["source"].splitlines()]
    return lines or ["", "# All of its code is listed elsewhere."]


def _module(piece: Piece) -> str:
    return piece["name"].rpartition(".")[0]


def _side_by_side(columns: list[list[str]], printable: Callable[[str], str]) -> str:
    width = min((_PAGE + len(_RULE)) // len(columns) - len(_RULE), _LINE)

    def wrapped(line: str) -> list[str]:
        indent = " " * min(len(line) - len(line.lstrip()) + 8, width // 2)
        return textwrap.wrap(printable(line), width, subsequent_indent=indent) or [""]

    cells = [
        [part for line in column for part in wrapped(line.expandtabs(4))] for column in columns
    ]
    rows = itertools.zip_longest(*cells, fillvalue="")
    return "\n".join(_RULE.join(text.ljust(width) for text in row).rstrip() for row in rows)
