"""Each operator's code in all DSLs, side by side as columns of plain text."""

import itertools
from collections.abc import Iterator

from dslbench.experiments.code import CodeRecord, Piece
from dslbench.experiments.code.anatomy import escapes
from dslbench.experiments.code.sizes import CodeSet
from dslbench.experiments.compile import CompileRecord
from dslbench.report.listing import Listing
from dslbench.results.records import passed


def listings(sets: list[CodeSet], compiled: list[CompileRecord], tiling: str) -> Iterator[Listing]:
    """A piece is listed once: as its operator's own, or else where it is first used."""
    kernels = {(r.operator, r.backend, r.variant): r for r in filter(passed, compiled)}
    rows = [
        (name, code.tier, [records[dsl] for dsl in code.labels if passed(records.get(dsl))])
        for code in sets
        for name, records in code.operators.items()
    ]
    order = {name: place for place, name in enumerate(dict.fromkeys(row[0] for row in rows))}
    every = (piece for *_, records in rows for record in records for piece in record.counted)
    owned, shown = {piece.name for piece in every if not piece.helper}, set[str]()

    def new_pieces(record: CodeRecord) -> list[Piece]:
        unseen = (piece for piece in record.counted if piece.name not in shown)
        pieces = [piece for piece in unseen if not (piece.helper and piece.name in owned)]
        shown.update(piece.name for piece in pieces)
        return pieces

    for name, tier, records in sorted(rows, key=lambda row: order[row[0]]):
        pieces = list(map(new_pieces, records))
        if any(pieces):
            columns = [
                _heading(record, kernels.get((name, record.backend, tier)), tiling) + _source(own)
                for record, own in zip(records, pieces, strict=True)
            ]
            yield Listing(f"{name}, {tier}", columns)


def _heading(record: CodeRecord, compiled: CompileRecord | None, tiling: str) -> list[str]:
    lines = [f"{record.label}: {record.metrics.tokens} tokens with helpers"]
    lines += [
        "{name}: {registers} registers, {spill_bytes} bytes spilled, {shared_bytes} bytes shared, "
        "{warps} warps".format(**dict(kernel))
        for kernel in (compiled.compiled if compiled else ())
    ]
    if record.backend == tiling:
        uses = (f"{kind} {count}" for kind, count in escapes(record.counted).items())
        lines.append(f"Leaves the tiling model: {', '.join(uses)}")
    return [f"# {' '.join(line.split())}" for line in lines]


def _source(pieces: list[Piece]) -> list[str]:
    """The operator's own code first, and then each file of helpers under its name."""
    lines = []
    inside_out = pieces[::-1]  # They were found from the launch inwards.
    ordered = sorted(inside_out, key=lambda piece: (piece.helper, piece.module))
    for module, same in itertools.groupby(ordered, lambda piece: piece.module):
        lines += ["", f"# {module}"]
        for piece in same:
            lines += ["", *piece.source.splitlines()]
    return lines or ["", "# All of its code is listed elsewhere."]
