"""A part is a DSL's launch behind the shared code that reshapes and allocates for it.

It checks nothing, and autograd does not see it. Operators and their gradients are made of parts.
Each goes by the name of its launch's module, such as `ops.triton.tuned.mm`.
"""

import functools
import importlib.util
import inspect
import pkgutil
import sys
import warnings
from collections.abc import Callable
from types import ModuleType
from typing import Any

from torch import Tensor

from ops.shared import Launch, gradients, operators
from ops.shared.machine.toolchain import MISFITS
from ops.shared.planning import GrowingPlans, Plans
from ops.shared.tuning import NoFitError

Part = Callable[..., Any]

BACKWARD = "_backward"
REFUSAL = "refusal"
"""The one part that needs no DSL. It stands for a gradient that no kernel computes."""


class MissingGradientError(NotImplementedError):
    """The backend has no kernel for a gradient that is wanted."""


class NoFitWarning(RuntimeWarning):
    """A tuned path needs more than this GPU has."""


@functools.cache
def files(package: str) -> tuple[str, ...]:
    """The modules in a package. None if there is no such package."""
    parent = importlib.import_module(package.rpartition(".")[0])
    if not (hasattr(parent, "__path__") and importlib.util.find_spec(package)):
        return ()
    folder = getattr(importlib.import_module(package), "__path__", [])
    return tuple(module.name for module in pkgutil.iter_modules(folder))


def formula_of(operator: str) -> ModuleType | None:
    if operator not in files(gradients.__name__):
        return None
    return importlib.import_module(f"{gradients.__name__}.{operator}")


def find(package: str, tier: str, name: str) -> str | None:
    """The part that a DSL has for `name` in a tier."""
    if name not in files(f"{package}.kernels"):
        return None
    tuned = tier == "tuned" and name in files(f"{package}.tuned")
    return f"{package}.{'tuned' if tuned else 'kernels'}.{name}"


def declared(name: str, part_names: str) -> tuple[str, ...]:
    """The options that `name` lists in `TAKES`, for its launch, its tuned path and its backward."""
    package = part_names.split()[0].rsplit(".", 2)[0]
    if name not in files(f"{package}.kernels"):
        return ()
    return tuple(getattr(importlib.import_module(f"{package}.kernels.{name}"), "TAKES", ()))


@functools.cache
def load(part: str) -> Part:
    return planned(part, functools.partial(_shared(part), _launch(part)), part.rpartition(".")[2])


def allows_plans(package: ModuleType) -> bool:
    return getattr(package, "PLANNED", False)


def planned(part: str, function: Part, name: str) -> Part:
    """`function`, which computes `name`, behind plans if the backend of `part` allows those."""
    if part == REFUSAL or not allows_plans(sys.modules[part.rsplit(".", 2)[0]]):
        return function
    shared = sys.modules.get(f"{operators.__name__}.{name}")
    if shared and hasattr(shared, "GROWING"):
        return GrowingPlans(function, [*inspect.signature(shared.check).parameters], shared.GROWING)
    return Plans(function)


def dry(part: str) -> Part:
    """The same with no launch. Its results have their shapes and strides, but no values."""
    return functools.partial(_shared(part), lambda *arguments: None)


def _shared(part: str) -> Callable[..., Any]:
    name = part.rpartition(".")[2]
    if name == REFUSAL:
        return _stand_in
    if name in files(operators.__name__):
        return importlib.import_module(f"{operators.__name__}.{name}").forward
    return importlib.import_module(f"{gradients.__name__}.{name.removesuffix(BACKWARD)}").run


def _launch(part: str) -> Launch:
    if part == REFUSAL:
        return _refuse
    package, folder, name = part.rsplit(".", 2)
    plain = _defining(f"{package}.kernels.{name}", "launch")
    tuned = _defining(part, "accepts", "launch") if folder == "tuned" else None

    def launch(*arguments: object) -> None:
        if tuned and tuned.accepts(*arguments):
            try:
                return tuned.launch(*arguments)
            except (NoFitError, *MISFITS) as error:
                warnings.warn(f"{part} gives way to the plain kernel: {error}", NoFitWarning, 1)
        return plain.launch(*arguments)

    vars(launch)["takes"] = getattr(plain, "TAKES", ())
    return launch


def _defining(module_name: str, *names: str) -> ModuleType:
    module = importlib.import_module(module_name)
    if missing := [name for name in names if not hasattr(module, name)]:
        raise ImportError(f"{module.__file__} must define {' and '.join(missing)}")
    return module


def _stand_in(launch: Launch, message: str, like: Tensor, *dependencies: Tensor) -> Tensor:
    """A compiler sees a result that needs `dependencies`, and so waits for the backward."""
    launch(message)
    return like.new_empty(like.shape)


def _refuse(message: str) -> None:
    raise MissingGradientError(message)
