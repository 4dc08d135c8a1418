"""Make a backend's public functions from the shared part and that backend's own code."""

import functools
import importlib
import inspect
import pkgutil
from collections.abc import Callable
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ops.shared import composites, internals, operators
from ops.shared.autograd import without_backward
from ops.shared.operators import Launch

Operator = Callable[..., Any]


def bind_functions(module: ModuleType) -> dict[str, Operator]:
    """Put the shared argument checks in front of the operators that `module` defines."""
    names = [name for name in _files(operators.__name__) if hasattr(module, name)]
    return _with_composites(
        {name: _checked(_shared(name), getattr(module, name)) for name in names}
    )


def bind_kernels(package: str, tier: str) -> dict[str, Operator]:
    """Bind the files in a DSL's `kernels` folder, and for the tuned tier those in `tuned`."""
    bound = {name: _plain(package, name) for name in _files(f"{package}.kernels")}
    if tier == "tuned":
        bound |= {name: _tuned(package, name) for name in _files(f"{package}.tuned")}
    return _with_composites(bound)


def written_arguments(name: str) -> list[int]:
    """The places of the arguments that an operator writes to, which its `WRITES` names."""
    if name not in _files(operators.__name__):  # A composite writes to none.
        return []
    shared = _shared(name)
    parameters = list(inspect.signature(shared.check).parameters)
    return [parameters.index(written) for written in getattr(shared, "WRITES", ())]


def _with_composites(bound: dict[str, Operator]) -> dict[str, Operator]:
    for module in pkgutil.iter_modules(composites.__path__):
        composite = importlib.import_module(f"{composites.__name__}.{module.name}")
        if all(part in bound for part in composite.PARTS):
            parts = [bound[part] for part in composite.PARTS]
            bound[module.name] = _checked(composite, functools.partial(composite.forward, parts))
    return bound


def _files(package: str) -> list[str]:
    """The operators that have a file in `package`. Its other files are helpers."""
    known = {module.name for module in pkgutil.iter_modules(operators.__path__)}
    folder = importlib.import_module(package).__path__
    return [module.name for module in pkgutil.iter_modules(folder) if module.name in known]


def _shared(name: str) -> ModuleType:
    return importlib.import_module(f"{operators.__name__}.{name}")


@functools.cache  # Where there is no tuned path, both tiers hold the very same function.
def _plain(package: str, name: str) -> Operator:
    return _bind(name, importlib.import_module(f"{package}.kernels.{name}").launch)


def _tuned(package: str, name: str) -> Operator:
    plain = importlib.import_module(f"{package}.kernels.{name}")
    tuned = importlib.import_module(f"{package}.tuned.{name}")

    def launch(*arguments: object) -> None:
        (tuned if tuned.accepts(*arguments) else plain).launch(*arguments)

    return _bind(name, launch)


def _bind(name: str, launch: Launch) -> Operator:
    shared = _shared(name)
    first_parameter = next(iter(inspect.signature(shared.check).parameters))
    forward = without_backward(name, functools.partial(shared.forward, launch))

    def on_device(*args: Any, **kwargs: Any) -> Tensor:
        if torch.compiler.is_compiling():  # Dynamo cannot trace the tuner, so break the graph.
            return torch.compiler.disable(on_device)(*args, **kwargs)
        device = (args[0] if args else kwargs[first_parameter]).device
        if device.type == "cuda":
            if device.index == torch.cuda.current_device():  # Switching costs microseconds.
                return forward(*args, **kwargs)
            with torch.cuda.device(device):
                return forward(*args, **kwargs)
        if device.type == "cpu" and (internals.interpreting() or internals.compiling.get()):
            return forward(*args, **kwargs)
        raise ValueError(
            f"{first_parameter} is on {device}, but kernels run on a CUDA device, "
            "or on the CPU if TRITON_INTERPRET=1 is set before they are imported"
        )

    return _checked(shared, on_device)


def _checked(shared: ModuleType, function: Operator) -> Operator:
    name, check = shared.__name__.rpartition(".")[2], shared.check
    check.__qualname__ = name  # Python's own error for a missing argument quotes this.

    def operator(*args: Any, **kwargs: Any) -> Tensor:
        check(*args, **kwargs)
        return function(*args, **kwargs)

    operator.__name__ = operator.__qualname__ = name
    operator.__doc__ = shared.__doc__
    returns = inspect.signature(shared.forward).return_annotation
    vars(operator)["__signature__"] = inspect.signature(check).replace(return_annotation=returns)
    return operator
