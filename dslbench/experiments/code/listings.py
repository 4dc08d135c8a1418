"""Each operator's code in all DSLs, side by side as columns of plain text, and as files."""

import itertools
from collections.abc import Iterable, Iterator
from pathlib import Path

from pygments import lexers

from dslbench.experiments.code import PYTHON, RUNTIME, CodeRecord, Piece
from dslbench.experiments.code.anatomy import escapes
from dslbench.experiments.code.sizes import CodeSet, counted_by_dsl, runtime_of
from dslbench.experiments.compile import CompileRecord
from dslbench.report.listing import Listing
from dslbench.report.tables import file_name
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
    every = [
        (one.backend, piece) for *_, records in rows for one in records for piece in one.counted
    ]
    owned = {(dsl, piece.name) for dsl, piece in every if not piece.helper}
    shown = {(dsl, piece.name) for dsl, piece in every if piece.part == RUNTIME}

    def new_pieces(record: CodeRecord) -> list[Piece]:
        dsl = record.backend
        unseen = (piece for piece in record.counted if (dsl, piece.name) not in shown)
        pieces = [piece for piece in unseen if not (piece.helper and (dsl, piece.name) in owned)]
        shown.update((dsl, piece.name) for piece in pieces)
        return pieces

    for name, tier, records in sorted(rows, key=lambda row: order[row[0]]):
        pieces = list(map(new_pieces, records))
        if any(pieces):
            columns = [
                _heading(record, kernels.get((name, record.backend, tier)), tiling) + _source(own)
                for record, own in zip(records, pieces, strict=True)
            ]
            yield Listing(f"{name}, {tier}", columns)
    runtimes = [
        [_comment(records[0].label), *_source(runtime)]
        for records in counted_by_dsl(sets).values()
        if (runtime := runtime_of(records))
    ]
    if runtimes:
        yield Listing("Runtimes", runtimes)


def _heading(record: CodeRecord, compiled: CompileRecord | None, tiling: str) -> list[str]:
    lines = [f"{record.label}: {record.net.tokens} tokens with helpers"]
    lines += [f"No rank: {record.unranked}"] * bool(record.unranked)
    lines += [
        "{name}: {registers} registers, {spill_bytes} bytes spilled, {shared_bytes} bytes shared, "
        "{warps} warps".format(**dict(kernel))
        for kernel in (compiled.compiled if compiled else ())
    ]
    if record.backend == tiling:
        uses = (f"{kind} {count}" for kind, count in escapes(record.counted).items())
        lines.append(f"Leaves the tiling model: {', '.join(uses)}")
    return list(map(_comment, lines))


def _comment(text: str) -> str:
    return f"# {' '.join(text.split())}"


def listing_files(records: Iterable[CodeRecord]) -> Iterator[tuple[str, str]]:
    """Each operator's kernel and launch with their helpers, in a file for each language.

    The tuned tier's holds what it adds to the plain one.
    """
    counted = list(filter(passed, records))
    plain = {(r.backend, r.operator): r.counted for r in counted if r.variant == "plain"}
    for record in counted:
        known = plain.get((record.backend, record.operator), []) * (record.variant != "plain")
        names = {piece.name for piece in known}
        pieces = [one for one in record.counted if one.part != RUNTIME and one.name not in names]
        stem = (
            f"{file_name(record.backend)}/{file_name(record.operator)}_{file_name(record.variant)}"
        )
        for language in dict.fromkeys(piece.language for piece in pieces):
            own = [piece for piece in pieces if piece.language == language]
            yield stem + _suffix(language), _file(_in_order(own))


def source_files(records: Iterable[CodeRecord]) -> Iterator[tuple[str, str]]:
    """All that is counted, in the files that it came from."""
    files: dict[str, dict[str, Piece]] = {}
    for record in filter(passed, records):
        for piece in _in_order(record.counted):
            package, _, path = piece.module.partition("/")  # Only another language has a path.
            parts = [record.backend, *package.split("."), *filter(None, path.split("/"))]
            name = "/".join(map(file_name, parts)) + _suffix(piece.language) * (not path)
            files.setdefault(name, {})[piece.source] = piece
    return ((path, _file(pieces.values())) for path, pieces in files.items())


def _suffix(language: str) -> str:
    patterns = getattr(getattr(lexers, language, None), "filenames", None) or ["*.txt"]
    return Path(patterns[0]).suffix


def _file(pieces: Iterable[Piece]) -> str:
    return "\n\n".join(piece.source.strip("\n") for piece in pieces) + "\n"


def _in_order(pieces: list[Piece]) -> list[Piece]:
    """The operator's own code first, and then each file of helpers."""
    # Python was found from the launch inwards.
    inside_out = [piece for piece in pieces if piece.language != PYTHON]
    inside_out += [piece for piece in reversed(pieces) if piece.language == PYTHON]
    return sorted(inside_out, key=lambda piece: (piece.helper, piece.module))


def _source(pieces: list[Piece]) -> list[str]:
    lines = []
    for module, same in itertools.groupby(_in_order(pieces), lambda piece: piece.module):
        lines += ["", f"# {module}"]
        for piece in same:
            lines += ["", *piece.source.splitlines()]
    return lines or ["", "# All of its code is listed elsewhere."]
