"""How kernels meet autograd."""

from collections.abc import Callable
from typing import Any, NoReturn

import torch
from torch import Tensor


class _WithoutBackward(torch.autograd.Function):
    @staticmethod
    def forward(ctx: Any, name: str, compute: Callable[[], Tensor], *inputs: Tensor) -> Tensor:
        ctx.operator = name
        return compute()

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> NoReturn:
        raise NotImplementedError(
            f"{ctx.operator} has no backward kernel; use the torch backend for gradients"
        )


def without_backward(name: str, forward: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Keep the result in the autograd graph, so that `backward` raises and loses no gradient."""

    def call(*args: Any, **kwargs: Any) -> Tensor:
        if torch.is_grad_enabled():
            values = (*args, *kwargs.values())
            if inputs := [value for value in values if getattr(value, "requires_grad", False)]:
                return _WithoutBackward.apply(name, lambda: forward(*args, **kwargs), *inputs)
        return forward(*args, **kwargs)

    return call
