"""Find the code that an operator's launch reaches within its own backend, without running it."""

import ast
import functools
import importlib.util
import tokenize
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import NamedTuple

from dslbench.experiments.code import Piece

ENTRY_POINTS = ("accepts", "launch")
_FOLDERS = {"plain": ("kernels",), "tuned": ("tuned", "kernels")}
_TUNING_TABLES = "spaces"


class _Module(NamedTuple):
    definitions: dict[str, tuple[ast.stmt, str]]
    imports: dict[str, str]


def counted_code(package: str, operator: str, tier: str, parts: Sequence[str] = ()) -> list[Piece]:
    """What the launches of `parts` reach, by default the operator's own. Nothing if one is missing.

    A tuned path leaves some inputs to the plain kernel, so its tier counts both.
    """
    parts = parts or [operator]
    if not all(_parse(package, f"{package}.kernels.{part}") for part in parts):
        return []
    own = [f"{package}.{folder}.{operator}" for folder in _FOLDERS[tier]]
    modules = [f"{package}.{folder}.{part}" for part in parts for folder in _FOLDERS[tier]]
    starts = [f"{module}.{name}" for module in modules for name in ENTRY_POINTS]
    return _reached(package, starts, own)


def counted_function(package: str, name: str) -> list[Piece]:
    """What a function of the package reaches. Its own file is the one that defines it."""
    start = [f"{package}.{name}"]
    defined = [piece.module for piece in _reached(package, start, [])]
    return _reached(package, start, defined[:1])


def _reached(package: str, starts: Sequence[str], own: Sequence[str]) -> list[Piece]:
    pending = list(starts)
    pieces: dict[str, Piece] = {}
    while pending:
        name = pending.pop(0)
        module_name, _, local = name.rpartition(".")
        if name in pieces or (module := _parse(package, module_name)) is None:
            continue
        if local in module.definitions:
            node, source = module.definitions[local]
            pieces[name] = Piece(name=name, source=source, helper=module_name not in own)
            pending += _references(node, module_name, module)
        elif module.imports.get(local, name) != name:
            pending.append(module.imports[local])
    return list(pieces.values())


def _references(definition: ast.stmt, module_name: str, module: _Module) -> Iterator[str]:
    """The full name of whatever `definition` mentions, its own variables aside."""
    nodes = list(ast.walk(definition))
    variables = {node.arg for node in nodes if isinstance(node, ast.arg)} | {
        node.id for node in nodes if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Store)
    }
    for node in nodes:
        match node:
            case ast.Attribute(ast.Name(name), attribute) if name in module.imports:
                if name not in variables:
                    yield f"{module.imports[name]}.{attribute}"
            case ast.Name(name) if name not in variables:
                yield f"{module_name}.{name}"


@functools.cache
def _parse(package: str, module_name: str) -> _Module | None:
    """None for a module that is missing, outside the backend, or a tuning table."""
    path = _source_file(package, module_name)
    if path is None or path.stem == _TUNING_TABLES:
        return None

    with tokenize.open(path) as file:  # As Python reads it: with a BOM, or in its own encoding.
        lines = file.read().split("\n")
    parent = module_name if path.stem == "__init__" else module_name.rpartition(".")[0]
    module = _Module({}, {})
    for node in ast.parse("\n".join(lines)).body:
        match node:
            case ast.ImportFrom(origin, aliases, level):
                relative = "." * (level or 0) + (origin or "")
                base = importlib.util.resolve_name(relative, parent)
                for alias in aliases:
                    module.imports[alias.asname or alias.name] = f"{base}.{alias.name}"
            case ast.Import(aliases):
                for alias in aliases:
                    module.imports[alias.asname or alias.name] = alias.name
            case (
                ast.FunctionDef(name)
                | ast.ClassDef(name)
                | ast.Assign([ast.Name(name)])
                | ast.AnnAssign(ast.Name(name))
            ):
                first = min(part.lineno for part in (node, *getattr(node, "decorator_list", ())))
                module.definitions[name] = node, "\n".join(lines[first - 1 : node.end_lineno])
    return module


def _source_file(package: str, module_name: str) -> Path | None:
    spec = importlib.util.find_spec(package)
    if not spec or not f"{module_name}.".startswith(f"{package}."):
        return None
    if module_name == package:
        files = [Path(spec.origin)] if spec.origin else []
    else:
        inner = module_name.removeprefix(f"{package}.").replace(".", "/")
        folders = map(Path, spec.submodule_search_locations or ())
        files = [folder / f"{inner}{end}" for folder in folders for end in (".py", "/__init__.py")]
    return next((file for file in files if file.suffix == ".py" and file.is_file()), None)
