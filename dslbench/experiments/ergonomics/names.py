"""The names that code takes from its language, and that its author must therefore know."""

import ast
import itertools
import re
from collections.abc import Iterator, Sequence

from pygments.token import Keyword

from dslbench.experiments.code import KERNEL, PYTHON, RUNTIME, Piece, lexing, syntax
from dslbench.experiments.code.lexing import Token
from dslbench.experiments.code.reach import library_of
from dslbench.experiments.code.sources import Home

_PTX_WORD = re.compile(r"(?<![%\w.:])[a-z]\w*(?=\.)|\.[a-zA-Z]\w*(?:::\w+)*")
_BEFORE_A_USE = {"return", "else", "case", "do", "const", "constexpr", "inline", "static", "pragma"}
_ENDS_A_TYPE = {">", ">>", "*", "&", "&&", "..."}
# An enum's values, a structured binding, a macro's parameters, a reference to an array, a prefix.
_UNTYPED = re.compile(
    r"\benum\b[^{]*{([^}]*)}|\bauto&* ?\[([^]]*)]|#\s*define \w+\(([^)]*)\)|\(&(\w+)\)\[|(\w+)##"
)
_OF_C_ITSELF = {"true", "false", "nullptr", "define", "endif", "elif", "ifdef", "ifndef", "pragma"}
_OF_PYTHON_ITSELF = {"append", "extend", "insert", "bit_length", "_replace"}


def used_by(pieces: Sequence[Piece], home: Home) -> set[str]:
    """In kernels and launches. What the backend defines itself is left out."""
    python = [piece for piece in pieces if piece.language == PYTHON]
    members = {name for piece in python for name in _members(piece)} | _OF_PYTHON_ITSELF
    found = {name for p in python if p.part != RUNTIME for name in _of_python(p, home, members)}
    found |= {w for p in pieces if p.language == lexing.PTX for w in _PTX_WORD.findall(p.source)}
    return found | _of_c([piece for piece in pieces if piece.language in lexing.C_FAMILY])


def _members(piece: Piece) -> Iterator[str]:
    for node in ast.walk(syntax.tree(piece.source)):
        if isinstance(node, ast.Attribute) and isinstance(node.ctx, ast.Store):
            yield from [node.attr] * (syntax.dotted(node.value) == "self")
        for member in node.body if isinstance(node, ast.ClassDef) else ():
            if isinstance(member, ast.FunctionDef):
                yield member.name
            elif isinstance(member, ast.AnnAssign):
                yield syntax.dotted(member.target)


def _of_python(piece: Piece, home: Home, members: set[str]) -> Iterator[str]:
    """What is imported from a library. In device code also PyTorch's names, and any member."""
    in_kernel, from_outside = piece.part == KERNEL, set(_hints(piece))
    for node, parent in syntax.uses(piece.source):
        module, name = home.resolve(f"{piece.module}.{syntax.dotted(node)}")
        from_outside |= set(ast.walk(node))
        if isinstance(parent, ast.Call) and syntax.last_name(parent) == "getattr":
            continue  # It names a module, and nothing in it.
        if not module and (library_of(name) or (in_kernel and name.startswith("torch."))):
            yield name
    nodes = list(ast.walk(syntax.tree(piece.source))) if in_kernel else []
    hints = (getattr(one, "annotation", None) or getattr(one, "returns", None) for one in nodes)
    from_outside |= {part for hint in hints if hint for part in ast.walk(hint)}
    for part in nodes:
        if isinstance(part, ast.Attribute) and not (part in from_outside or part.attr in members):
            yield f".{part.attr}"


def _hints(piece: Piece) -> Iterator[ast.AST]:
    for node in ast.walk(syntax.tree(piece.source)):
        for hint in filter(None, (getattr(node, key, None) for key in ("annotation", "returns"))):
            yield from ast.walk(hint)


def _of_c(pieces: Sequence[Piece]) -> set[str]:
    """What is used and never declared, less C++'s own keywords, and the words of inline PTX."""
    used, declared = set(), set()
    for piece in pieces:
        tokens = lexing.tokens(piece.source, piece.language)
        declared |= {*_declared(piece.source, tokens), piece.identifier}
        words = itertools.pairwise(["", *(one.text for one in tokens)])
        used |= {word for before, word in words if before not in (".", "->") and _is_a_name(word)}
        if "asm" in {one.text for one in tokens}:
            strings = {one.text for one in tokens if one.text.startswith('"')}
            used |= {word for text in strings for word in _PTX_WORD.findall(text)}
    return used - declared - _OF_C_ITSELF


def _is_a_name(word: str) -> bool:
    if not word.isidentifier():
        return False
    kind = lexing.tokens(word, "CppLexer")[0].kind
    return word.startswith("__") or kind not in Keyword


def _declared(source: str, tokens: Sequence[Token]) -> Iterator[str]:
    """A name that follows a type, or that gets a value. Without a parser, spacing must help."""
    yield from re.findall(r"\w+", " ".join(map(" ".join, _UNTYPED.findall(source))))
    declaring = False
    for before, token, after in zip(tokens, tokens[1:], tokens[2:], strict=False):
        if token.text == ",":
            continue
        end = before.start + len(before.text)
        # In `T* x` and `T *x` the sign has a space on one side, and in `a * x` on both or on none.
        lopsided = source[before.start - 1].isspace() != source[end : end + 1].isspace()
        typed = _is_a_type(before.text) or (before.text in _ENDS_A_TYPE and lopsided)
        listed = before.text == "," and (after.text in (";", "[") or declaring)
        declaring = (typed or listed) and after.text == ","
        if typed or after.text == "=" or (listed and after.text in (",", ";", "[")):
            yield from [token.text] * (not token.text.startswith("__"))


def _is_a_type(word: str) -> bool:
    return word.isidentifier() and word not in _BEFORE_A_USE and not word.startswith("__")
