"""A backend's runtime is counted once, and so must hold nothing of any operator's."""

import functools
import re
from collections.abc import Collection, Iterable
from pathlib import Path

from dslbench.experiments.code import KERNEL, PYTHON, RUNTIME, Piece, syntax
from dslbench.experiments.code.anatomy import declares_device_code, mentioned
from dslbench.experiments.code.files import pieces_of
from dslbench.experiments.code.lexing import C_FAMILY, language_of
from dslbench.experiments.code.sources import Home

_COMMON_WORDS = ("add", "linear")
_COMPILED = (".c", ".cc", ".cpp", ".cu", ".cuh", ".h", ".hpp", ".ptx")


def in_runtime(piece: Piece, home: Home) -> bool:
    inside = piece.module.removeprefix(home.package)
    return inside != piece.module and RUNTIME in re.split("[./]", inside)


def objection(home: Home, counted: Iterable[Piece], operators: tuple[str, ...]) -> str | None:
    """Why the runtime is none, going by one operator's use of it and by all that it holds."""
    used = (piece for piece in counted if piece.part == KERNEL and in_runtime(piece, home))
    if device_code := next(used, None):
        return f"{device_code.name} is device code"
    return _objection(home, operators)


@functools.cache
def _objection(home: Home, operators: tuple[str, ...]) -> str | None:
    for piece in _contents(home):
        if declares_device_code(piece):
            return f"{piece.name} is device code"
        if named := _named(piece, operators):
            return f"{piece.name} names the operator {named}"
    return None


def _contents(home: Home) -> Iterable[Piece]:
    def inside(file: Path) -> bool:
        return RUNTIME in file.relative_to(home.path).with_suffix("").parts

    files = sorted(filter(inside, home.path.rglob("*.*")))
    for module in home.modules(files):
        for name, source in module.definitions.items():
            yield Piece(name=f"{module.name}.{name}", source=source, helper=True)
    yield from (p for file in files if file.suffix in _COMPILED for p in pieces_of(file, home))


def _named(piece: Piece, operators: Collection[str]) -> str | None:
    """As a word of a name or of a string. A common word must be the whole name."""
    words = {piece.identifier}
    if piece.language in C_FAMILY:
        words |= {word.strip('"') for word in mentioned(piece)}
    elif piece.language == PYTHON:
        words |= {text for _, text in syntax.strings(piece.source) if not language_of(text)}
        words |= {part for n, _ in syntax.uses(piece.source) for part in _names(syntax.dotted(n))}
    for name in operators:
        pattern = f"^{name}$" if name in _COMMON_WORDS else f"(?<![a-z0-9]){name}(?![a-z0-9])"
        if any(re.search(pattern, word, re.IGNORECASE) for word in words):
            return name
    return None


def _names(dotted: str) -> list[str]:
    """The last of `seen.add` is a set's method."""
    return [dotted] if dotted.endswith(".add") and dotted != "torch.add" else dotted.split(".")
