"""Pass tensors of any rank and strides to a kernel."""

from collections.abc import Sequence
from typing import Any

import triton
from torch import Tensor


def strides_of(*tensors: Tensor | None) -> tuple[tuple[int, ...], ...]:
    # Triton 3.6 loses the constants that follow a None in a nested tuple.
    return tuple((0,) if tensor is None else tensor.stride() for tensor in tensors)


def launch_rows(kernel: triton.JITFunction, tensors: Sequence, *rest: Any, **config: int) -> None:
    """Pass the tensors, their strides, the first one's leading shape, m, n, and then `rest`."""
    shape, n = tensors[0].shape[:-1], tensors[0].shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"] * config.get("STEPS", 1)),)
    kernel[grid](*tensors, strides_of(*tensors), tuple(shape), m, n, *rest, **config)
