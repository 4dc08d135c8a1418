"""What a piece of Python says: the names that it uses, and its strings."""

import ast
import functools
import re
from collections.abc import Iterator

_REPORTING = ("print", "warn", "warning", "info", "debug", "error")


@functools.cache
def tree(source: str) -> ast.Module:
    return ast.parse(source)


def dotted(node: ast.AST) -> str:
    """Such as `tl.math.exp`. Empty for an expression that is no name."""
    match node:
        case ast.Name(name):
            return name
        case ast.Attribute(value, attribute) if owner := dotted(value):
            return f"{owner}.{attribute}"
    return ""


def last_name(node: ast.AST) -> str:
    """Of a name or of what a call calls: `jit` for `triton.jit` and `cuda.jit(device=True)`."""
    return last_name(node.func) if isinstance(node, ast.Call) else dotted(node).rpartition(".")[2]


@functools.cache
def uses(source: str) -> list[tuple[ast.expr, ast.AST]]:
    """Each whole name from outside, with the node that holds it. Type hints use nothing."""
    return list(_uses(tree(source), frozenset()))


def _uses(parent: ast.AST, variables: frozenset[str]) -> Iterator[tuple[ast.expr, ast.AST]]:
    for node in _operands(parent):
        if isinstance(node, ast.expr) and (name := dotted(node)):
            if name.partition(".")[0] not in variables:
                yield node, parent
        else:
            yield from _uses(node, variables | _variables(node))


def _variables(scope: ast.AST) -> set[str]:
    if not isinstance(scope, ast.FunctionDef | ast.Lambda):
        return set()
    nodes = list(ast.walk(scope))
    shared = {name for node in nodes if isinstance(node, ast.Global) for name in node.names}
    stored = (n.id for n in nodes if isinstance(n, ast.Name) and isinstance(n.ctx, ast.Store))
    own = {*stored, *(node.arg for node in nodes if isinstance(node, ast.arg))} - shared
    # A default is read outside the function: `def launch(x, kernel=kernel)`.
    defaults = filter(None, (*scope.args.defaults, *scope.args.kw_defaults))
    return own - {dotted(node) for default in defaults for node in ast.walk(default)}


def _operands(node: ast.AST) -> list[ast.AST]:
    if isinstance(node, ast.FunctionDef) and node.returns:
        defaults = filter(None, (*node.args.defaults, *node.args.kw_defaults))
        return [*node.decorator_list, *defaults, *node.body]
    return list(ast.iter_child_nodes(node))


@functools.cache
def strings(source: str) -> list[tuple[ast.expr, str]]:
    """Each string with its text, docstrings and messages aside."""
    return list(_strings(tree(source)))


def _strings(node: ast.AST) -> Iterator[tuple[ast.expr, str]]:
    match node:
        case ast.Raise() | ast.Assert() | ast.Expr(ast.Constant()):
            pass
        case ast.Call() if last_name(node) in _REPORTING:
            pass
        case ast.ClassDef(bases=[base], body=body) if last_name(base).endswith("Toolchain"):
            # Its `sources` are for the tuner's cache, and would name every kernel.
            for member in body:
                if not re.match(r"sources\b", ast.unparse(member)):
                    yield from _strings(member)
        case ast.Constant(str(text)):
            yield node, text
        case ast.Constant(bytes(data)):
            yield node, data.decode("latin-1")
        case ast.JoinedStr(values):
            yield node, "".join(map(_as_written, values))
        case _:
            for child in ast.iter_child_nodes(node):
                yield from _strings(child)


def _as_written(part: ast.expr) -> str:
    return (
        ast.unparse(part.value) if isinstance(part, ast.FormattedValue) else ast.literal_eval(part)
    )
