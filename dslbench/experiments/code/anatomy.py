"""Which part a counted piece belongs to, and where it leaves NineToothed's tiling model."""

import ast
import functools
import re
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence

from dslbench.experiments.code import (
    ENTRY_POINTS,
    KERNEL,
    LAUNCH,
    PYTHON,
    RUNTIME,
    Piece,
    lexing,
    syntax,
)

ESCAPES = {
    "source": ("source",),
    "pointers": ("data_ptr", "load", "store"),
    "program ids": ("program_id", "num_programs"),
}
_QUALIFIERS = {"__global__", "__device__", "__constant__", "__kernel"}
_PASTED = re.compile(r"(\w+) ?##")
_TYPE = re.compile(r"\w+(?=<)|^\w+$")
_COMPILERS = re.compile(r"(\w*jit|kernel|(prim_)?func|make)")
_HOST_DECORATORS = re.compile(r"(torch|functools|contextlib)\.|.*(autotune|cache|custom_op)")
_HOST_CALLERS = ("map", "filter", "partial", "reduce")


def with_parts(pieces: Sequence[Piece], runtime: Collection[str] = ()) -> list[Piece]:
    """The kernel is the device code and all that it reaches. The first piece is where the host
    starts, and `runtime` names the pieces that are the runtime's unless they are the kernel's.
    """
    # A runtime's own decorator compiles a kernel, and is no part of it.
    decorators = {name for p in pieces if p.language == PYTHON for name in _decorators(p.source)}
    compilers = {p.name for p in pieces if p.name in runtime and p.identifier in decorators}
    others = [p for p in pieces if not (_is_entry(p, pieces) or p.name in compilers)]
    kernel = reached_from(_device_code(pieces, runtime), others)
    return [
        p.but(part=KERNEL if p.name in kernel else RUNTIME if p.name in runtime else LAUNCH)
        for p in pieces
    ]


def declares_device_code(piece: Piece) -> bool:
    """By a qualifier such as `__global__`, by a decorator such as `@jit`, or in a string."""
    if piece.language in lexing.C_FAMILY:
        return not _QUALIFIERS.isdisjoint(mentioned(piece))
    return piece.language != PYTHON or piece.name.endswith(":") or _declares(piece.source)


@functools.cache
def _declares(source: str) -> bool:
    in_strings = any(name in text for _, text in syntax.strings(source) for name in _QUALIFIERS)
    return in_strings or any(map(_COMPILERS.fullmatch, _decorators(source)))


@functools.cache
def _decorators(source: str) -> set[str]:
    nodes = ast.walk(syntax.tree(source))
    return {syntax.last_name(one) for node in nodes for one in getattr(node, "decorator_list", ())}


def mentioned(piece: Piece) -> set[str]:
    return _mentioned(piece.source, piece.language)


@functools.cache
def _mentioned(source: str, language: str) -> set[str]:
    if language != PYTHON:
        return {token.text for token in lexing.tokens(source, language)}
    return {syntax.last_name(node) for node, _ in syntax.uses(source)}


def reached_from(starts: Iterable[Piece], pieces: Sequence[Piece]) -> set[str]:
    """The names of `starts`, and of the `pieces` that they use within their language."""
    pending = list(starts)
    names = {piece.name for piece in pending}
    for user in pending:
        pasted = tuple(_PASTED.findall(user.source)) if user.language != PYTHON else ()
        for piece in pieces:
            alike = (piece.language == PYTHON) == (user.language == PYTHON)
            named = piece.identifier in mentioned(user) or piece.identifier.startswith(pasted)
            if alike and named and piece.name not in names:
                names.add(piece.name)
                pending.append(piece)
    return names


def instantiated(pieces: Sequence[Piece]) -> list[Piece]:
    """The types of C++ that Python spells as a kernel's template arguments, as in `"Tile<8>"`."""
    python = (piece for piece in pieces if piece.language == PYTHON)
    texts = (text for piece in python for _, text in syntax.strings(piece.source))
    names = {name for text in texts for name in _TYPE.findall(text)} - {""}
    return [
        piece
        for piece in pieces
        if piece.language in lexing.C_FAMILY and piece.identifier in names
        if re.search(rf"\b(struct|class|using)\b[^{{;]*\b{piece.identifier}\b", piece.source)
    ]


def _is_entry(piece: Piece, pieces: Sequence[Piece]) -> bool:
    return piece.language == PYTHON and (piece is pieces[0] or piece.identifier in ENTRY_POINTS)


def _device_code(pieces: Sequence[Piece], runtime: Collection[str]) -> Iterator[Piece]:
    python = [piece for piece in pieces if piece.language == PYTHON]
    declared = list(filter(declares_device_code, pieces))
    yield from declared
    yield from instantiated(pieces)

    builders = {piece.identifier for piece in python if piece.name in runtime}
    called, passed, compiled = set(), set(), set()
    for node, holder in (use for piece in python for use in syntax.uses(piece.source)):
        name, callee = syntax.last_name(node), syntax.last_name(holder)
        if isinstance(holder, ast.Call) and (node is holder.func or callee in _HOST_CALLERS):
            called.add(name)
        elif isinstance(holder, ast.Call) and (callee in builders or _COMPILERS.fullmatch(callee)):
            compiled.add(name)
        elif not isinstance(holder, ast.FunctionDef):  # A decorator is called too.
            passed.add(name)
        else:
            called.add(name)
    for piece in python:
        match syntax.tree(piece.source).body:
            case [ast.FunctionDef(name) as function, *_] if not _is_entry(piece, pieces):
                decorators = [ast.unparse(one) for one in function.decorator_list]
                wrapped = piece.name not in runtime and not all(
                    map(_HOST_DECORATORS.match, decorators)
                )
                handed_over = name in passed or name not in called or wrapped
                if name in compiled or (handed_over and not function.returns):
                    yield piece

    foreign = [piece for piece in pieces if piece.language != PYTHON]
    qualified = [piece for piece in declared if piece.language != PYTHON]
    macros = {piece.identifier for piece in qualified if piece.source.startswith("#")}
    yield from (piece for piece in foreign if macros & mentioned(piece))
    if not declared:  # A language with no qualifiers does not tell the two apart.
        yield from (piece for piece in foreign if piece.name not in runtime)


def escapes(pieces: Iterable[Piece]) -> dict[str, int]:
    """How often the kernels among `pieces` use each kind of `ESCAPES`."""
    kernels = (one for one in pieces if (one.part, one.language) == (KERNEL, PYTHON))
    nodes = (node for one in kernels for node in ast.walk(syntax.tree(one.source)))
    uses = Counter(node.attr for node in nodes if isinstance(node, ast.Attribute))
    return {kind: sum(uses[name] for name in names) for kind, names in ESCAPES.items()}
