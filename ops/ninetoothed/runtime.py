"""Make a kernel on first use: one for each rank of its arguments and each configuration.

`run` takes an application's arguments. `static` holds the sizes to compile in, `other` is what a
load past an edge gives, and `hinted` asks for `Hinted`. The other options are the arrangement's.
"""

import functools
import math
from collections.abc import Callable, Container
from typing import Any

import ninetoothed
import torch
from ninetoothed import Symbol, Tensor

from ops.shared.views.layout import fits_int32

EVERY_SIZE = range(2**63)


class Hinted(Tensor):
    """Triton notices only strides that 16 divides, though 8 or 4 is enough for pipelined loads."""

    factors: tuple[int, ...] = ()

    def stride_string(self, dim: int) -> Any:
        stride, factor = super().stride_string(dim), self.factors[dim] if self.factors else 1
        return Symbol(stride) // factor * factor if factor in (4, 8) else stride

    def names(self) -> set[Symbol]:
        return {name for expression in super().names() for name in expression.names()}


def run(
    arrangement: Callable,
    application: Callable,
    *arguments: Any,
    static: Any = (),
    hinted: Any = False,
    **options: Any,
) -> None:
    wide = not fits_int32(*arguments)
    shapes = tuple(
        symbolic_shape(argument, EVERY_SIZE if wide else static) for argument in arguments
    )
    factors = tuple(
        tuple(math.gcd(stride, 16) for stride in x.stride()) if hinted and shape else ()
        for x, shape in zip(arguments, shapes, strict=True)
    )
    make(arrangement, application, shapes, factors, wide, **options)(*arguments)


def symbolic_shape(argument: Any, static: Container[int]) -> tuple | None:
    """None stands for a constant. Sizes are literal where their products could overflow."""
    if isinstance(argument, torch.Tensor):
        return tuple(size if size in static else None for size in argument.shape)
    return () if isinstance(argument, float) else None


@functools.cache
def make(
    arrangement: Callable,
    application: Callable,
    shapes: tuple,
    factors: tuple,
    wide: bool,
    num_warps: int,
    num_stages: int,
    other: float = 0,
    **constants: Any,
) -> Callable:
    def arrange(*tensors: Tensor) -> tuple[Tensor, ...]:
        arranged = arrangement(*tensors, **constants)
        return tuple(map(widen, arranged)) if wide else arranged

    # The default names count every tensor made so far, and so would miss Triton's cache.
    tensors = [
        Hinted(shape=shape or (), other=other, constexpr=shape is None, name=f"tensor_{place}")
        for place, shape in enumerate(shapes)
    ]
    for tensor, own in zip(tensors, factors, strict=True):
        tensor.factors = own
    return ninetoothed.make(
        arrange, application, tensors, num_warps=num_warps, num_stages=num_stages
    )


def widen(tensor: Tensor) -> Tensor:
    """Tile indices are int32. Padding by a 64-bit zero promotes them."""
    if tensor.dtype is None:
        return tensor
    tensor.dtype = widen(tensor.dtype)
    zero = Symbol("ninetoothed.language.cast(0, ninetoothed.language.int64)")
    padded = tensor.pad([(zero, 0)] * tensor.ndim)
    padded.shape = tensor.shape
    return padded
