"""The size of some code, in tokens and by radon."""

import ast
import functools
import io
import token
import tokenize
from collections.abc import Iterable
from typing import Any

from radon.cli.tools import cc_to_dict
from radon.metrics import h_visit_ast, mi_compute, mi_rank
from radon.raw import analyze
from radon.visitors import ComplexityVisitor

from dslbench.experiments.code import Metrics, Piece

_COUNTED_TOKENS = (token.NAME, token.NUMBER, token.OP, token.STRING)


def measure(pieces: Iterable[Piece]) -> Metrics:
    pieces = list(pieces)
    reports = radon_reports(pieces)
    halstead = reports["hal"]["total"]
    return Metrics(
        tokens=sum(count_tokens(piece.source) for piece in pieces),
        own_tokens=sum(count_tokens(piece.source) for piece in pieces if not piece.helper),
        **{name: reports["raw"][name] for name in ("loc", "lloc", "sloc")},
        cyclomatic=sum(map(_complexity, reports["cc"])),
        **{name: halstead[name] for name in ("vocabulary", "length", "volume", "difficulty")},
        maintainability=reports["mi"]["mi"],
    )


def radon_reports(pieces: Iterable[Piece]) -> dict[str, Any]:
    """What `radon cc`, `mi`, `raw` and `hal` say of the pieces as one file."""
    source = "\n\n\n".join(piece.source for piece in pieces) + "\n"
    tree, raw = ast.parse(source), analyze(source)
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
    """Python's tokens, less what no compiler needs: comments, docstrings, layout and type hints."""
    essential = ast.unparse(_Essentials().visit(ast.parse(source)))
    tokens = tokenize.generate_tokens(io.StringIO(essential).readline)
    return sum(item.type in _COUNTED_TOKENS for item in tokens)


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
