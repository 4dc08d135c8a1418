"""A row that fits one block is read once."""

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.fused_add_rms_norm import load_sum
from ops.tilelang.kernels.rms_norm import inverse_rms, load_weights, store_scaled
from ops.tilelang.kernels.rows import blocks, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune, spaces


@jit(input="m ... N", residual="m ... N", output="m ... N", total="m ... N")
def fused_add_rms_norm(
    input: T.Tensor,
    residual: T.Tensor,
    weight: "T.Tensor | None",
    output: T.Tensor,
    total: T.Tensor,
    eps: T.float32,
    unit_offset: bool = False,
    *,
    BLOCK_M: int,
    BLOCK_N: int,
    THREADS: int,
):
    with T.Kernel(blocks(input, BLOCK_M), threads=THREADS) as block:
        x = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        squares = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        wait_for_inputs()
        weights = load_weights(weight, 0, x.shape)
        load_sum(input, residual, block * BLOCK_M, 0, x)
        store(x, total, block * BLOCK_M, 0)
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            squares[i, j] = x[i, j] * x[i, j]
        scale = inverse_rms(squares, input.shape[-1], eps)
        store_scaled(x, scale, weights, unit_offset, output, block * BLOCK_M, 0)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(rows.WHOLE_ROWS)
def launch(*arguments: Tensor | float | None, **config: int) -> None:
    fused_add_rms_norm(*arguments, **config)
