"""Make a backend's public functions from the shared part and that backend's own code."""

import functools
import inspect
from collections.abc import Collection
from types import ModuleType
from typing import Any

import torch

from ops.shared import composites, operators
from ops.shared.binding import parts
from ops.shared.binding.assembly import assemble, checked, composite
from ops.shared.binding.catalog import backward_parts, module_of
from ops.shared.binding.options import Operator, limited, options_of
from ops.shared.contract.transforms import refuse_transformed

_checking: set[Operator] = set()
"""The public functions, which need no second check when a backend exports them."""


def bind(package: ModuleType, tier: str) -> dict[str, Operator]:
    """A backend's operators: those of its kernels, its own functions, and what those add up to."""
    bound = _bind_kernels(package.__name__, tier)
    for name in parts.files(operators.__name__):
        if callable(function := getattr(package, name, None)):
            bound[name] = _bind_function(name, function)
    for name in parts.files(composites.__name__):
        if name not in bound and all(part in bound for part in module_of(name).PARTS):
            bound[name] = _bind_composite(name, *(bound[part] for part in module_of(name).PARTS))
    return bound


def _bind_kernels(package: str, tier: str) -> dict[str, Operator]:
    """Bind the files in a DSL's `kernels` folder, and for the tuned tier those in `tuned`."""
    bound = {}
    for name in (*parts.files(operators.__name__), *parts.files(composites.__name__)):
        forward = getattr(module_of(name), "PARTS", [name])
        if all(parts.find(package, tier, part) for part in forward):
            needed = [*forward, *(part for one in forward for part in backward_parts(one))]
            found = (parts.find(package, tier, part) for part in dict.fromkeys(needed))
            bound[name] = _bind(name, " ".join(filter(None, found)))
    return bound


@functools.cache  # Where there is no tuned path, both tiers hold the very same function.
def _bind(name: str, part_names: str) -> Operator:
    assembled = assemble(name, part_names, parts.load)

    def whole_path(*args: Any, **kwargs: Any) -> Any:
        refuse_transformed(name, (*args, *kwargs.values()))
        return assembled(*args, **kwargs)

    eager = parts.planned(part_names.split()[0], whole_path, name)

    def operator(*args: Any, **kwargs: Any) -> Any:
        if torch.compiler.is_compiling():
            from ops.shared.binding import tracing  # The compiler takes seconds to import.

            return tracing.call(name, part_names, *args, **kwargs)
        return eager(*args, **kwargs)

    return _public(name, operator, parts.declared(name, part_names))


@functools.cache
def _bind_function(name: str, function: Operator) -> Operator:
    if function in _checking:
        return function
    taken = options_of(function)
    return _public(name, checked(name, limited(name, function, taken)), taken)


@functools.cache
def _bind_composite(name: str, *made_of: Operator) -> Operator:
    return _public(name, composite(name, made_of))


def _public(name: str, operator: Operator, taken: Collection[str] = ()) -> Operator:
    shared = module_of(name)
    operator.__name__ = operator.__qualname__ = name
    operator.__doc__ = shared.__doc__
    returns = inspect.signature(shared.forward).return_annotation
    signature = inspect.signature(shared.check).replace(return_annotation=returns)
    vars(operator).update(__signature__=signature, takes=taken)
    _checking.add(operator)
    return operator
