"""The code of a user's candidate, from how the operator's file writes it.

The function itself often leads nowhere: an extension's is compiled, and a partial has no source.
"""

import ast
import inspect
import sys
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any

from dslbench.experiments.code import Piece, syntax
from dslbench.experiments.code.counting import Code, of_function
from dslbench.experiments.code.reach import reach, references
from dslbench.experiments.code.sources import Home, Module, read


def of_candidate(
    operator: str, name: str, function: Callable[..., Any], files: Sequence[str]
) -> Code | None:
    function = inspect.unwrap(function)
    defined_in = sys.modules.get(getattr(function, "__module__", None) or "")
    source = Path(getattr(defined_in, "__file__", None) or "")
    for file in map(Path, files):
        package = defined_in.__name__.partition(".")[0] if defined_in else ""
        home = Home(file.stem, file, (package,) * source.is_relative_to(file.parent / package))
        module = home.module(home.package)
        if module and (written := next(_written(module, operator, name), None)):
            return _of_expression(home, module, name, written)
    # Where the file computes its candidates, only a plain function can be found again.
    beside = any(source.is_relative_to(Path(file).parent) for file in files)
    if beside and inspect.isfunction(function) and function.__qualname__.isidentifier():
        return of_function(Home(source.stem, source), f"{source.stem}.{function.__qualname__}")
    return None


def _of_expression(home: Home, module: Module, name: str, written: ast.expr) -> Code | None:
    if isinstance(written, ast.Name):
        return of_function(home, f"{module.name}.{written.id}")
    source = ast.unparse(written)
    reached = reach(home, references(source, module), [module.name])
    if syntax.dotted(written) and not reached.pieces:
        return None
    piece = Piece(name=f"{module.name}.<{name.replace('.', ' ')}>", source=source, helper=False)
    reached.pieces.insert(0, (piece, module))
    return Code(home, reached, (), module.path.stem)


def _written(module: Module, operator: str, name: str) -> Iterator[ast.expr]:
    """The value under `name` in the `candidates` of the call that declares `operator`."""
    for node in ast.walk(syntax.tree(read(module.path))):
        fields = _entries(node, module) if isinstance(node, ast.Call) else {}
        declares = getattr(fields.get("name"), "value", None) == operator
        if declares and (written := _entries(fields.get("candidates"), module).get(name)):
            yield written


def _entries(node: ast.AST | None, module: Module) -> dict[Any, ast.expr]:
    match node:
        case ast.Call(keywords=keywords):
            return {keyword.arg: keyword.value for keyword in keywords}
        case ast.Dict(keys, values):
            return {getattr(key, "value", None): one for key, one in zip(keys, values, strict=True)}
        case ast.Name(name) if name in module.definitions:
            match syntax.tree(module.definitions[name]).body:
                case [ast.Assign(value=ast.Dict() | ast.Call() as value), *_]:
                    return _entries(value, module)
    return {}
