"""The size of some code: in tokens, by radon for Python, and by lizard for other languages."""

import ast
import functools
import io
import token
import tokenize
from collections.abc import Iterable, Sequence
from typing import Any

from lizard import analyze_file
from lizard_languages import get_reader_for
from radon.cli.tools import cc_to_dict
from radon.metrics import h_visit_ast, mi_compute, mi_rank
from radon.raw import Module, analyze
from radon.visitors import ComplexityVisitor

from dslbench.experiments.code import KERNEL, LAUNCH, PYTHON, RUNTIME, Metrics, Piece, lexing

_COUNTED_TOKENS = (token.NAME, token.NUMBER, token.OP, token.STRING)
_HALSTEAD = ("vocabulary", "length", "volume", "difficulty")
_lines = functools.cache(analyze)  # It is slow, and most pieces are in many rows.


def measured(pieces: Sequence[Piece]) -> tuple[Metrics, Metrics, dict[str, Any]]:
    """A record's `metrics`, `net` and `radon`, which is empty unless all of it is Python."""
    net = measure([piece for piece in pieces if piece.part != RUNTIME])
    only_python = all(piece.language == PYTHON for piece in pieces)
    return measure(pieces), net, _radon_reports(_python(pieces)) if only_python else {}


def measure(pieces: Sequence[Piece]) -> Metrics:
    reports = _radon_reports(_python(pieces))
    raw, foreign = reports["raw"], [piece for piece in pieces if piece.language != PYTHON]
    of_python = {name: reports["hal"]["total"][name] for name in _HALSTEAD}
    of_python |= {"lloc": raw["lloc"], "maintainability": reports["mi"]["mi"]}
    # radon lists a class, whose figure is made of its methods', and then those methods.
    functions = (block for block in reports["cc"] if block["type"] != "class")
    branches: list[int | None] = [*map(_complexity, functions)]
    branches += (_foreign_complexity(piece.source, piece.language) for piece in foreign)
    return Metrics(
        tokens=tokens_in(pieces),
        own_tokens=tokens_in(piece for piece in pieces if not piece.helper),
        kernel_tokens=tokens_in(piece for piece in pieces if piece.part == KERNEL),
        launch_tokens=tokens_in(piece for piece in pieces if piece.part == LAUNCH),
        # As in Python, two empty lines stand between definitions.
        loc=raw["loc"] + sum(piece.source.count("\n") + 3 for piece in foreign),
        sloc=raw["sloc"] + sum(map(_lines_of_code, foreign)),
        cyclomatic=None if None in branches else sum(filter(None, branches)),
        **dict.fromkeys(of_python) if foreign else of_python,
    )


def tokens_in(pieces: Iterable[Piece]) -> int:
    return sum(
        count_tokens(one.source)
        if one.language == PYTHON
        else len(lexing.tokens(one.source, one.language))
        for one in pieces
    )


def _python(pieces: Iterable[Piece]) -> tuple[str, ...]:
    return tuple(piece.source for piece in pieces if piece.language == PYTHON)


def _lines_of_code(piece: Piece) -> int:
    tokens = lexing.tokens(piece.source, piece.language)
    return len({piece.source.count("\n", 0, token.start) for token in tokens})


@functools.cache
def _foreign_complexity(source: str, language: str) -> int | None:
    """None for a language that lizard cannot read."""
    language = "CppLexer" if language in lexing.C_FAMILY else language
    if not (name := next(filter(get_reader_for, lexing.lexer(language).filenames), None)):
        return None
    functions = analyze_file.analyze_source_code(name, source).function_list
    return sum(function.cyclomatic_complexity for function in functions)


@functools.cache
def _radon_reports(sources: tuple[str, ...]) -> dict[str, Any]:
    """What `radon cc`, `mi`, `raw` and `hal` say of them as one file."""
    tree = ast.parse("\n\n\n".join(sources))
    gaps = 2 * max(len(sources) - 1, 0)
    between = Module(loc=gaps, lloc=0, sloc=0, comments=0, multi=0, blank=gaps, single_comments=0)
    raw = Module(*map(sum, zip(between, *map(_lines, sources), strict=True)))
    halstead, branches = h_visit_ast(tree), ComplexityVisitor.from_ast(tree)
    # `mi_visit` would find all of these again.
    comments = (raw.comments + raw.multi) / raw.sloc * 100 if raw.sloc else 0
    index = mi_compute(halstead.total.volume, branches.total_complexity, raw.lloc, comments)
    functions = {name: report._asdict() for name, report in halstead.functions}
    return {
        "cc": [cc_to_dict(block) for block in branches.blocks],
        "mi": {"mi": index, "rank": mi_rank(index)},
        "raw": raw._asdict(),
        "hal": {"total": halstead.total._asdict(), "functions": functions},
    }


@functools.cache
def count_tokens(source: str) -> int:
    return len(python_tokens(source))


def python_tokens(source: str) -> list[str]:
    """Python's tokens, less what no compiler needs: comments, docstrings, layout and type hints."""
    essential = ast.unparse(_Essentials().visit(ast.parse(source)))
    tokens = tokenize.generate_tokens(io.StringIO(essential).readline)
    return [item.string for item in tokens if item.type in _COUNTED_TOKENS]


def _complexity(block: dict[str, Any]) -> int:
    """radon leaves nested functions out of their parent's figure."""
    return block["complexity"] + sum(map(_complexity, block.get("closures", ())))


class _Essentials(ast.NodeTransformer):
    def visit_FunctionDef(self, node: ast.FunctionDef) -> ast.AST:
        if ast.get_docstring(node) is not None:
            node.body = node.body[1:] or [ast.Pass()]
        # Host code declares its return type. A kernel does not, and its annotations are the DSL's.
        if node.returns is not None:
            node.returns = None
            for argument in ast.walk(node.args):
                if isinstance(argument, ast.arg):
                    argument.annotation = None
        return self.generic_visit(node)

    def visit_JoinedStr(self, node: ast.JoinedStr) -> ast.AST:
        return ast.Constant("")  # One token, as Python counted an f-string until 3.12.
