"""Make a backend's public functions from the shared part and that backend's own code."""

import functools
import importlib
import inspect
from collections.abc import Callable, Sequence
from types import ModuleType
from typing import Any

import torch
from torch import Tensor

from ops.shared import autocast, composites, internals, operators, parts
from ops.shared.autograd import Differentiable
from ops.shared.hardware import on_its_device
from ops.shared.parts import Part

Operator = Callable[..., Any]

_checking: set[Operator] = set()
"""The public functions, which need no second check when a backend exports them."""


def bind(package: ModuleType, tier: str) -> dict[str, Operator]:
    """A backend's operators: those of its kernels, its own functions, and what those add up to."""
    bound = _bind_kernels(package.__name__, tier)
    for name in parts.files(operators.__name__):
        if callable(function := getattr(package, name, None)):
            bound[name] = _bind_function(name, function)
    for name in parts.files(composites.__name__):
        if name not in bound and all(part in bound for part in _shared(name).PARTS):
            bound[name] = _bind_composite(name, *(bound[part] for part in _shared(name).PARTS))
    return bound


def _bind_kernels(package: str, tier: str) -> dict[str, Operator]:
    """Bind the files in a DSL's `kernels` folder, and for the tuned tier those in `tuned`."""
    bound = {}
    for name in (*parts.files(operators.__name__), *parts.files(composites.__name__)):
        forward = getattr(_shared(name), "PARTS", [name])
        if all(parts.find(package, tier, part) for part in forward):
            needed = [*forward, *(part for one in forward for part in backward_parts(one))]
            found = (parts.find(package, tier, part) for part in dict.fromkeys(needed))
            bound[name] = _bind(name, " ".join(filter(None, found)))
    return bound


def check_call(name: str, /, *args: Any, **kwargs: Any) -> None:
    """Raise as the operator would on a wrong call, and compute nothing."""
    _shared(name).check(*args, **kwargs)


def backward_parts(name: str) -> Sequence[str]:
    """The parts that an operator's autograd formula calls. Empty if it has no formula."""
    return getattr(parts.formula_of(name), "PARTS", ())


def written_names(name: str) -> dict[str, int]:
    """The arguments that an operator writes to, which its `WRITES` names, with their places."""
    if name not in parts.files(operators.__name__):
        return {}
    shared = _shared(name)
    parameters = list(inspect.signature(shared.check).parameters)
    return {written: parameters.index(written) for written in getattr(shared, "WRITES", ())}


@functools.cache
def assemble(name: str, part_names: str, load: Callable[[str], Part]) -> Operator:
    """An operator from the parts in `part_names`, between spaces, with its checks and casts."""
    shared = _shared(name)
    if hasattr(shared, "PARTS"):
        return _composite(name, [assemble(part, part_names, load) for part in shared.PARTS])
    loaded = {part.rpartition(".")[2]: load(part) for part in (*part_names.split(), parts.REFUSAL)}
    formula = parts.formula_of(name) if loaded.keys() >= set(backward_parts(name)) else None
    signature = inspect.signature(shared.check)
    forward = Differentiable(name, signature, formula, loaded)
    first_parameter = next(iter(signature.parameters))

    def on_device(*args: Any, **kwargs: Any) -> Tensor:
        first = args[0] if args else kwargs[first_parameter]
        if first.is_cuda or (
            first.is_cpu and (internals.interpreting() or internals.compiling.get())
        ):
            return on_its_device(forward, first)(*args, **kwargs)
        raise ValueError(
            f"{first_parameter} is on {first.device}, but kernels run on a CUDA device, "
            "or on the CPU if TRITON_INTERPRET=1 is set before they are imported"
        )

    return _checked(name, on_device)


@functools.cache  # Where there is no tuned path, both tiers hold the very same function.
def _bind(name: str, part_names: str) -> Operator:
    eager = assemble(name, part_names, parts.load)

    def operator(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            from ops.shared import tracing  # It imports the compiler, which takes seconds.

            return tracing.call(name, part_names, *args, **kwargs)
        return eager(*args, **kwargs)

    return _public(name, operator)


@functools.cache
def _shared(name: str) -> ModuleType:
    folder = operators if name in parts.files(operators.__name__) else composites
    return importlib.import_module(f"{folder.__name__}.{name}")


@functools.cache
def _bind_function(name: str, function: Operator) -> Operator:
    return function if function in _checking else _public(name, _checked(name, function))


@functools.cache
def _bind_composite(name: str, *made_of: Operator) -> Operator:
    return _public(name, _composite(name, made_of))


def _composite(name: str, made_of: Sequence[Operator]) -> Operator:
    return _checked(name, functools.partial(_shared(name).forward, made_of))


def _checked(name: str, function: Operator) -> Operator:
    shared = _shared(name)
    check, rule = shared.check, getattr(shared, "AUTOCAST", autocast.widest)
    check.__qualname__ = name  # Python's own error for a missing argument quotes this.
    names = tuple(inspect.signature(check).parameters)

    def after_casts(*args: Any, **kwargs: Any) -> Any:
        check(*args, **kwargs)
        return function(*args, **kwargs)

    def operator(*args: Any, **kwargs: Any) -> Any:
        if autocast.enabled():
            return autocast.call(after_casts, rule, names, args, kwargs)
        check(*args, **kwargs)
        return function(*args, **kwargs)

    return operator


def _public(name: str, operator: Operator) -> Operator:
    shared = _shared(name)
    operator.__name__ = operator.__qualname__ = name
    operator.__doc__ = shared.__doc__
    returns = inspect.signature(shared.forward).return_annotation
    signature = inspect.signature(shared.check).replace(return_annotation=returns)
    vars(operator)["__signature__"] = signature
    _checking.add(operator)
    return operator
