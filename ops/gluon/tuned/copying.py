"""Copies into a layout that a tuned path reads faster."""

import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon import spaces
from ops.gluon.kernels.indexing import axes, flat_offsets
from ops.gluon.runtime import describable
from ops.toolkit import autotune, empty_aligned


@gluon.jit
def copy_kernel(
    input,
    output,
    input_strides,
    shape,
    m,
    n,
    width,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
    LANES: gl.constexpr,
):
    # LANES threads go down the rows, where a transposed input's elements are adjacent.
    layout: gl.constexpr = gl.BlockedLayout(
        [1, 8], [LANES, 32 // LANES], [gl.num_warps(), 1], [0, 1]
    )
    rows, cols = axes(BLOCK_M, BLOCK_N, layout)
    rows += gl.program_id(0) // gl.cdiv(width, BLOCK_N) * BLOCK_M
    cols += gl.program_id(0) % gl.cdiv(width, BLOCK_N) * BLOCK_N
    input += flat_offsets(rows, shape, input_strides) + cols * input_strides[-1]
    tile = gl.load(input, (rows < m) & (cols < n), other=0)
    gl.store(output + rows * width + cols, tile, (rows < m) & (cols < width))


@autotune(spaces.COPY)
def copy(input: Tensor, output: Tensor, **config: int) -> None:
    """`output` is contiguous. Its rows may be shorter, or longer and then end in zeros."""
    shape, n, width = input.shape[:-1], input.shape[-1], output.shape[-1]
    m = shape.numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(width, config["BLOCK_N"]),)
    copy_kernel[grid](input, output, input.stride(), tuple(shape), m, n, width, **config)


def realigned(matrix: Tensor) -> Tensor:
    """Itself, or a copy whose rows a descriptor can take."""
    if describable(matrix):
        return matrix
    copy(matrix, buffer := empty_aligned(matrix))
    return buffer[..., : matrix.shape[-1]]
