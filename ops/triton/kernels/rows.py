"""For kernels that give each program some rows of tensors with any strides."""

import triton
import triton.language as tl

from ops.triton.kernels.indexing import flat_offsets


@triton.jit
def pointers(tensor, strides, shape, rows, cols):
    return tensor + flat_offsets(rows, shape, strides) + cols * strides[-1]


@triton.jit
def load(tensor, strides, shape, rows, cols, mask):
    return tl.load(pointers(tensor, strides, shape, rows, cols), mask, other=0).to(tl.float32)
