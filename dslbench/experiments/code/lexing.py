"""The tokens of a language other than Python, by Pygments, in the units that Python's have."""

import ast
import functools
import itertools
import re
import textwrap
from collections.abc import Iterator
from typing import Any, NamedTuple

from pygments import lexers
from pygments.token import Comment, Name, Number, Operator, Punctuation, String

from dslbench.experiments.code import PYTHON

CUDA, PTX = "CudaLexer", "PtxLexer"
C_FAMILY = ("CLexer", "CppLexer", CUDA)
UNKNOWN = "unknown"
INCLUDE = re.compile(r'^[ \t]*#[ \t]*include[ \t]*([<"])(.+?)[>"].*', re.MULTILINE)

# Pygments gives these character by character, and joins a minus to the number after it.
_SIGN = re.compile(r"<<<|>>>|\.\.\.|<<=?|>>=?|->|::|&&|\|\||\+\+|--|##|[-+*/%&|^<>=!]=|\S")
_PTX = re.compile(
    r"^\W*(\.(version|entry|reg)\b|(@\S+ +)?\w+(\.[\w:]+)+\s+[\[{]?[%$])", re.MULTILINE
)
_C = re.compile(r";\s*($|}|//)|\)\s*{\s*$|^\s*#\s*(include|define)\b", re.MULTILINE)
_STATEMENTS = re.compile(
    r"\w[\])]\s*[-+*]?=\s|^\s*def \w+\(|[=({\[].*\n(.*\n)*.*[=)}\]]", re.MULTILINE
)
_LONGEST_PHRASE = 400  # A longer string may be anything, such as a binary in base 64.


class Token(NamedTuple):
    start: int
    kind: Any
    text: str


def language_of(text: str) -> str | None:
    """The language of a string. None if it is no source."""
    if _PTX.search(text):
        return PTX
    if _C.search(text):
        return CUDA
    if not _STATEMENTS.search(text):
        return UNKNOWN if len(text) > _LONGEST_PHRASE else None
    try:
        ast.parse(textwrap.dedent(text))
    except (SyntaxError, ValueError):
        return UNKNOWN
    return PYTHON


@functools.cache
def lexer(language: str) -> Any:
    return getattr(lexers, language)()


@functools.cache
def tokens(source: str, language: str) -> list[Token]:
    """Without comments and layout."""
    found: list[Token] = []
    lexed = lexer(language).get_tokens_unprocessed(source + "\n")
    for group, same in itertools.groupby(map(Token._make, lexed), _group):
        run = list(same)
        start, text = run[0].start, "".join(token.text for token in run)
        if group is Operator:
            found += (Token(start + one.start(), group, one[0]) for one in _SIGN.finditer(text))
        elif group is String:
            found += _moved(_string(text), start)
        elif group is Comment.Preproc and language in C_FAMILY:
            found += _moved(_directives(text, language), start)
        elif group is not Comment:
            found += itertools.chain(*(_moved(_words(token), token.start) for token in run))
    return found


def _group(token: Token) -> Any:
    if token.kind in Punctuation or (token.kind in Operator and not token.text.isalpha()):
        return Operator
    return next((kind for kind in (Comment.Preproc, Comment, String) if token.kind in kind), Name)


def _words(token: Token) -> Iterator[Token]:
    pattern = r"^-|\S+" if token.kind in Number else r"::|(?:(?!::)\S)+"
    return (Token(one.start(), token.kind, one[0]) for one in re.finditer(pattern, token.text))


def _string(literal: str) -> list[Token]:
    """Inline assembly is source too. Its tokens stay strings, whose braces open no block."""
    text = re.sub(r'\\[nt]|"', " ", literal)
    inner = tokens(text, PTX) if language_of(text) in (PTX, CUDA) else []
    return [Token(0, String, literal)] * max(len(inner), 1)


def _directives(text: str, language: str) -> list[Token]:
    """Pygments takes a macro's whole body for one token."""
    found = tokens(re.sub(r"[#\\]", " ", text), language)
    return [token._replace(kind=Comment.Preproc) for token in found]


def _moved(found: Iterator[Token] | list[Token], offset: int) -> Iterator[Token]:
    return (token._replace(start=token.start + offset) for token in found)
