import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.rms_norm import inverse_rms, load_weights, store_scaled
from ops.tilelang.kernels.rows import blocks, load, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune

TAKES = ("unit_offset",)


@T.macro
def load_sum(input, residual, row, col, x):
    first = load(input, row, col, *x.shape)
    second = load(residual, row, col, *x.shape)
    for i, j in T.Parallel(*x.shape):
        x[i, j] = T.float32(first[i, j]) + second[i, j]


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
    N = input.shape[-1]
    with T.Kernel(blocks(input, BLOCK_M), threads=THREADS) as block:
        x = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        squares = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        wait_for_inputs()
        T.clear(squares)
        for col in T.serial(0, N, BLOCK_N):
            load_sum(input, residual, block * BLOCK_M, col, x)
            store(x, total, block * BLOCK_M, col)
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                squares[i, j] += x[i, j] * x[i, j]
        scale = inverse_rms(squares, N, eps)

        for col in T.serial(0, N, BLOCK_N):
            load_sum(input, residual, block * BLOCK_M, col, x)
            weights = load_weights(weight, col, x.shape)
            store_scaled(x, scale, weights, unit_offset, output, block * BLOCK_M, col)


@autotune(rows.ROWS)
def launch(*arguments: Tensor | float | None, **config: int) -> None:
    fused_add_rms_norm(*arguments, **config)
