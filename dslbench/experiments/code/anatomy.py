"""What a counted piece of code is for, and where it leaves NineToothed's tiling model."""

import ast
import functools
from collections import Counter
from collections.abc import Iterable

from dslbench.experiments.code import Piece
from dslbench.experiments.code.reach import ENTRY_POINTS

ESCAPES = {
    "source": ("source",),
    "pointers": ("data_ptr", "load", "store"),
    "program ids": ("program_id", "num_programs"),
}


def is_kernel(piece: Piece) -> bool:
    """Host code is a launch, a constant, or a function that declares its return type."""
    match _tree(piece.source):
        case ast.FunctionDef(name, returns=None):
            return name not in ENTRY_POINTS
    return False


def escapes(pieces: Iterable[Piece]) -> dict[str, int]:
    """How often the kernels among `pieces` use each kind of `ESCAPES`."""
    nodes = (node for one in filter(is_kernel, pieces) for node in ast.walk(_tree(one.source)))
    uses = Counter(node.attr for node in nodes if isinstance(node, ast.Attribute))
    return {kind: sum(uses[name] for name in names) for kind, names in ESCAPES.items()}


@functools.cache
def _tree(source: str) -> ast.stmt:
    return ast.parse(source).body[0]
