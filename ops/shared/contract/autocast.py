"""What autocast does to an operator's arguments. It is the same on every backend.

An operator names its rule in `AUTOCAST`, or else takes `widest`.
"""

import functools
from collections.abc import Callable, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from ops.shared.contract.arguments import DTYPES

Tensors = Mapping[str, Tensor]
Rule = Callable[[Tensors, str], Mapping[str, torch.dtype]]
"""From the floating-point arguments and their kind of device, the dtypes to cast them to."""


def lower(tensors: Tensors, device: str) -> dict[str, torch.dtype]:
    return dict.fromkeys(tensors, torch.get_autocast_dtype(device))


def widest(tensors: Tensors, device: str) -> dict[str, torch.dtype]:
    """As in PyTorch's promotion, a scalar has no say beside other tensors."""
    deciding = [tensor for tensor in tensors.values() if tensor.ndim] or tensors.values()
    dtype = functools.reduce(torch.promote_types, [tensor.dtype for tensor in deciding])
    return dict.fromkeys(tensors, dtype)


def float32_on_gpu(tensors: Tensors, device: str) -> dict[str, torch.dtype]:
    return dict.fromkeys(tensors, torch.float32) if device == "cuda" else {}


def unchanged(tensors: Tensors, device: str) -> dict[str, torch.dtype]:
    return {}


def like_cache(tensors: Tensors, device: str) -> dict[str, torch.dtype]:
    """A cache is never copied, so the projections take its dtype."""
    if "key_cache" not in tensors:
        return {}
    return {
        name: tensors["key_cache"].dtype for name in ("query", "key", "value") if name in tensors
    }


def enabled() -> bool:
    return torch.is_autocast_enabled("cuda") or torch.is_autocast_enabled("cpu")


def call(
    function: Callable[..., Any],
    rule: Rule,
    names: Sequence[str],
    args: Sequence[Any],
    kwargs: Mapping[str, Any],
) -> Any:
    """Cast the arguments, whose `names` are in order, and call `function` outside autocast."""
    named = dict(zip(names, args, strict=False))
    tensors = {
        name: value
        for name, value in (*named.items(), *kwargs.items())
        if isinstance(value, Tensor) and value.dtype in DTYPES
    }
    device = next(iter(tensors.values())).device.type if tensors else None
    if device not in ("cuda", "cpu") or not torch.is_autocast_enabled(device):
        return function(*args, **kwargs)
    cast = {name: tensors[name].to(dtype) for name, dtype in rule(tensors, device).items()}
    args = [*(cast.get(name, value) for name, value in named.items()), *args[len(named) :]]
    with torch.autocast(device, enabled=False):
        return function(*args, **{name: cast.get(name, value) for name, value in kwargs.items()})
