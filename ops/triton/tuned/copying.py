"""Copies into a layout that a tuned path reads faster."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets


@triton.jit
def copy_kernel(
    input, output, input_strides, shape, m, n, width, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr
):
    rows = (tl.program_id(0) // tl.cdiv(width, BLOCK_N) * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
    cols = (tl.program_id(0) % tl.cdiv(width, BLOCK_N) * BLOCK_N + tl.arange(0, BLOCK_N))[None, :]
    input += flat_offsets(rows, shape, input_strides) + cols * input_strides[-1]
    tile = tl.load(input, (rows < m) & (cols < n), other=0)
    tl.store(output + rows * width + cols, tile, (rows < m) & (cols < width))


@autotune(spaces.COPY)
def copy(input: Tensor, output: Tensor, **config: int) -> None:
    """`output` is contiguous. Its rows may be shorter, or longer and then end in zeros."""
    shape, n, width = input.shape[:-1], input.shape[-1], output.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(width, config["BLOCK_N"]),)
    copy_kernel[grid](input, output, input.stride(), tuple(shape), m, n, width, **config)
