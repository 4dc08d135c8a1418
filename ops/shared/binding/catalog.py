"""What the shared part knows of an operator, whatever the backend."""

import functools
import importlib
import inspect
from collections.abc import Sequence
from types import ModuleType
from typing import Any

from ops.shared import composites, operators
from ops.shared.binding import parts


@functools.cache
def module_of(name: str) -> ModuleType:
    folder = operators if name in parts.files(operators.__name__) else composites
    return importlib.import_module(f"{folder.__name__}.{name}")


def check_call(name: str, /, *args: Any, **kwargs: Any) -> None:
    """Raise as the operator would on a wrong call, and compute nothing."""
    module_of(name).check(*args, **kwargs)


def backward_parts(name: str) -> Sequence[str]:
    """The parts that an operator's autograd formula calls. Empty if it has no formula."""
    return getattr(parts.formula_of(name), "PARTS", ())


def written_names(name: str) -> dict[str, int]:
    """The arguments that an operator writes to, which its `WRITES` names, with their places."""
    if name not in parts.files(operators.__name__):
        return {}
    shared = module_of(name)
    parameters = list(inspect.signature(shared.check).parameters)
    return {written: parameters.index(written) for written in getattr(shared, "WRITES", ())}
