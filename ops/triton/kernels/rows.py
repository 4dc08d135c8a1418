"""For kernels that give each program some rows of tensors with any strides."""

from collections.abc import Sequence

import triton
import triton.language as tl

from ops.triton.kernels.indexing import flat_offsets, strides_of


@triton.jit
def pointers(tensor, strides, shape, rows, cols):
    return tensor + flat_offsets(rows, shape, strides) + cols * strides[-1]


@triton.jit
def load(tensor, strides, shape, rows, cols, mask):
    return tl.load(pointers(tensor, strides, shape, rows, cols), mask, other=0).to(tl.float32)


def launch_rows(kernel: triton.JITFunction, tensors: Sequence, *rest, **config: int) -> None:
    """Pass the tensors, their strides, the first one's leading shape, m, n, and then `rest`."""
    shape, n = tensors[0].shape[:-1], tensors[0].shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"] * config.get("STEPS", 1)),)
    kernel[grid](*tensors, strides_of(*tensors), tuple(shape), m, n, *rest, **config)
