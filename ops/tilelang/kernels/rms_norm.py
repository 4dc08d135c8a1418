import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.rows import blocks, load, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune

TAKES = ("unit_offset",)


@T.macro
def inverse_rms(squares, n, eps):
    scale = T.alloc_fragment(squares.shape[:1], T.float32)
    T.reduce_sum(squares, scale)
    for i in T.Parallel(*scale.shape):
        scale[i] = T.rsqrt(scale[i] / n + eps)
    return scale


@T.macro
def load_weights(weight, col, shape):
    weights = T.alloc_fragment(shape, T.float32 if weight is None else weight.dtype)
    for i, j in T.Parallel(*shape):
        weights[i, j] = 1 if weight is None else weight[col + j]
    return weights


@T.macro
def store_scaled(x, scale, weights, unit_offset, output, row, col):
    y = T.alloc_fragment(x.shape, output.dtype)
    for i, j in T.Parallel(*x.shape):
        y[i, j] = x[i, j] * scale[i] * (T.float32(weights[i, j]) + int(unit_offset))
    store(y, output, row, col)


@jit(input="m ... N", output="m ... N")
def rms_norm(
    input: T.Tensor,
    weight: "T.Tensor | None",
    output: T.Tensor,
    eps: T.float32,
    unit_offset: bool,
    BLOCK_M: int,
    BLOCK_N: int,
    THREADS: int,
):
    N = input.shape[-1]
    with T.Kernel(blocks(input, BLOCK_M), threads=THREADS) as block:
        squares = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        wait_for_inputs()
        T.clear(squares)
        for col in T.serial(0, N, BLOCK_N):
            x = load(input, block * BLOCK_M, col, BLOCK_M, BLOCK_N)
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                squares[i, j] += T.float32(x[i, j]) * x[i, j]
        scale = inverse_rms(squares, N, eps)

        for col in T.serial(0, N, BLOCK_N):
            x = load(input, block * BLOCK_M, col, BLOCK_M, BLOCK_N)
            weights = load_weights(weight, col, x.shape)
            store_scaled(x, scale, weights, unit_offset, output, block * BLOCK_M, col)


@autotune(rows.ROWS)
def launch(
    input: Tensor,
    weight: Tensor | None,
    output: Tensor,
    eps: float,
    unit_offset: bool = False,
    **config: int,
) -> None:
    rms_norm(input, weight, output, eps, unit_offset, **config)
