"""Follow the names in Python, from where an operator starts to all that it may run."""

import ast
import functools
import sys
from collections import deque
from collections.abc import Collection, Iterable, Iterator
from dataclasses import dataclass, field

from dslbench.experiments.code import Piece, syntax
from dslbench.experiments.code.anatomy import declares_device_code
from dslbench.experiments.code.sources import Home, Module

_TUNING_TABLES = "spaces"
_TOOLKIT = "ops.toolkit"
_NO_LIBRARIES = {*sys.stdlib_module_names, "torch", ""} - {"ctypes"}


@dataclass
class Reached:
    pieces: list[tuple[Piece, Module]] = field(default_factory=list)
    """From the start inwards."""
    libraries: set[str] = field(default_factory=set)


def reach(home: Home, starts: Iterable[str], own: Collection[str]) -> Reached:
    """`starts` are dotted names, and `own` the modules whose code is no helper."""
    reached, pending, seen = Reached(), deque(starts), set(_toolkit(home))
    while pending:
        module, name = home.resolve(pending.popleft())
        if module is None:
            reached.libraries.update(library_of(name))
        elif (full := f"{module.name}.{name}") not in seen:
            seen.add(full)
            if not name:  # The module itself is passed around, so any of it may run.
                pending += (f"{module.name}.{one}" for one in module.definitions)
                continue
            piece = Piece(name=full, source=module.definitions[name], helper=module.name not in own)
            holds_tables = _TUNING_TABLES in module.name.split(".")[-2:]
            if not holds_tables or declares_device_code(piece):
                reached.pieces.append((piece, module))
                pending += references(piece.source, module)
    return reached


def references(source: str, module: Module) -> Iterator[str]:
    return (f"{module.name}.{syntax.dotted(node)}" for node, _ in syntax.uses(source))


def always_accepts(tuned: Module) -> bool:
    match syntax.tree(tuned.definitions.get("accepts", "")).body:
        case [ast.FunctionDef(body=[ast.Return(ast.Constant(True))])]:
            return True
    return False


@functools.cache
def _toolkit(home: Home) -> set[str]:
    """Where its names are defined: they are free by whatever path they are imported."""
    toolkit = home.module(_TOOLKIT)
    found = map(home.resolve, toolkit.imports.values() if toolkit else ())
    return {f"{module.name}.{name}" for module, name in found if module}


def library_of(name: str) -> list[str]:
    match name.split("."):
        case ["torch", "ops", space, *_] if space != "aten":
            return [f"torch.ops.{space}"]
        case [top, *_] if top not in _NO_LIBRARIES:
            return [top]
    return []
