"""Give one module another `forward`, which its copies get too, bound to themselves.

Its class, parameters and hooks stay, so `state_dict`, `save_pretrained` and tied weights are
unaffected.
"""

import functools
from collections.abc import Callable, Mapping
from typing import Any

from torch import nn

from ops.shared.machine.internals import REPLICATE

Function = Callable[..., Any]

_STAND_IN = "_forward_stand_in"


class _Method(functools.partial):
    """A type of its own, so that no one else's `forward` is taken for ours."""


def shadow(module: nn.Module, stand_in: Function) -> None:
    """`stand_in` takes the module, and then the arguments of its `forward`."""
    vars(module)[_STAND_IN] = stand_in
    _bind(module, {"forward": _forward, "__reduce_ex__": _reduce, REPLICATE: _replicate})


def unshadow(module: nn.Module) -> None:
    vars(module).pop(_STAND_IN, None)
    for name in ("forward", "__reduce_ex__", REPLICATE):
        if isinstance(vars(module).get(name), _Method):
            del vars(module)[name]


def has_foreign_forward(module: nn.Module) -> bool:
    """A module with a `forward` of its own, as offloading gives it, needs that one to run."""
    return "forward" in vars(module) and not isinstance(module.forward, _Method)


def _forward(module: nn.Module, /, *args: Any, **kwargs: Any) -> Any:
    # A wrapper, such as accelerate's, holds on to this function after `unshadow`.
    return getattr(module, _STAND_IN, type(module).forward)(module, *args, **kwargs)


def _bind(module: nn.Module, functions: Mapping[str, Function]) -> nn.Module:
    vars(module).update({name: _Method(function, module) for name, function in functions.items()})
    return module


def _functions(module: nn.Module) -> dict[str, Function]:
    return {name: one.func for name, one in vars(module).items() if isinstance(one, _Method)}


def _reduce(module: nn.Module, protocol: int) -> tuple[Any, ...]:
    """For `copy` and `pickle`. A shallow copy would otherwise run as the original."""
    functions = _functions(module)
    state = {name: one for name, one in module.__getstate__().items() if name not in functions}
    return _blank, (type(module), functions), state


def _blank(kind: type[nn.Module], functions: Mapping[str, Function]) -> nn.Module:
    return _bind(kind.__new__(kind), functions)


def _replicate(module: nn.Module) -> nn.Module:
    """For `nn.DataParallel`, whose replicas would otherwise use the first GPU's weights."""
    return _bind(getattr(type(module), REPLICATE)(module), _functions(module))
