"""Source in any language as pieces, from a file's text or from the strings in Python."""

import ast
import re
import textwrap
from collections.abc import Collection, Iterator

from pygments.token import Comment

from dslbench.experiments.code import PYTHON, Piece, UncountableError, syntax
from dslbench.experiments.code.lexing import C_FAMILY, INCLUDE, UNKNOWN, Token, language_of, tokens

_DIRECTIVE = re.compile(r"(?:.*\\\n)*.*")
_MACRO = re.compile(r"^[ \t]*#[ \t]*define (\w+)\(.*?\)((?:.*\\\n)*.*)", re.MULTILINE)
_ONCE = re.compile(r"^[ \t]*#[ \t]*pragma once\b", re.MULTILINE)
_SCOPE = re.compile(r'(inline )?namespace [\w: ]*{|extern "C" {|} ?;?')
_ATTRIBUTES = ("__launch_bounds__", "__attribute__", "__align__", "alignas", "decltype")


def with_strings_apart(piece: Piece) -> list[Piece]:
    """A piece of Python with a stand-in for each string of source, and then those strings."""
    strings = syntax.strings(piece.source) if piece.language == PYTHON else []
    sources = [(node, text, found) for node, text in strings if (found := language_of(text))]
    python, inner = piece.source, list[Piece]()
    for place, (node, text, language) in enumerate(sources):
        if language == UNKNOWN:
            raise UncountableError(f"{piece.name} holds source in a language that has no lexer")
        written = ast.get_source_segment(piece.source, node) or ""
        python = python.replace(written, '"..."', 1)
        string = piece.but(name=f"{piece.name}:{place}", source=text, language=language)
        inner += declarations(string)
    return [piece.but(source=python), *inner]


def declarations(text: Piece) -> list[Piece]:
    """Each top-level declaration of C++, under its own name. Any other language stays whole."""
    source = textwrap.dedent(text.source).strip("\n")
    if text.language not in C_FAMILY:
        return [text.but(name=f"{text.name}:", source=source)]
    source = _ONCE.sub("", INCLUDE.sub("", source))
    pieces = []
    # What each macro that writes whole declarations names its first.
    written = {
        name: _declared(tokens(body.replace("\\\n", "\n"), text.language))
        for name, body in _MACRO.findall(source)
        if body.rstrip().endswith(("}", ";"))
    }
    for place, own in enumerate(_top_level(source, text.language, written)):
        start, end = own[0].start, own[-1].start + len(own[-1].text)
        start = source.rindex("#", 0, start) if own[0].kind is Comment.Preproc else start
        name = f"{text.name}:{place}:{written.get(own[0].text) or _declared(own)}"
        pieces.append(text.but(name=name, source=source[start:end]))
    return pieces


def _top_level(source: str, language: str, writers: Collection[str]) -> Iterator[list[Token]]:
    """A namespace is no level: its two ends are declarations of their own."""
    found, own, depth = tokens(source, language), list[Token](), 0
    for token, following in zip(found, [*found[1:], None], strict=False):
        own.append(token)
        if own[0].kind is Comment.Preproc:
            line = _DIRECTIVE.match(source, own[0].start)
            ended = not (following and line) or following.start >= line.end()
        elif not depth and _SCOPE.fullmatch(" ".join(one.text for one in own[:9])):
            ended = True
        elif token.kind is Comment.Preproc:
            ended = False
        else:
            depth += (token.text in ("{", "(")) - (token.text in ("}", ")") and depth > 0)
            closed = token.text == "}" and not (following and following.text == ";")
            expanded = token.text == ")" and own[0].text in writers
            ended = not depth and (closed or expanded or token.text == ";")
        if ended or not following:
            yield own
            own = []


def _declared(own: list[Token]) -> str:
    """Empty for what other code may use without a name: an operator, an enum, a macro's output."""
    words = [token.text for token in own]
    if own[0].kind is Comment.Preproc:
        return words[1] if words[0] == "define" and words[1:] else ""
    name, angles, brackets = "", 0, 0
    for word in words:
        depth = angles + brackets
        if word in ("operator", "enum", "namespace"):
            return ""
        attribute = word == "(" and (name in _ATTRIBUTES or name.isupper())
        if not depth and word in ("(", "=", "{", "[", ";", ":") and not attribute:
            return "" if name == words[0] else name
        brackets += (word == "(") - (word == ")")
        if not brackets and len(word) < 4:  # Between brackets, these compare.
            angles += word.count("<") - word.count(">")
        name = word if not depth and word.isidentifier() else name
    return ""
