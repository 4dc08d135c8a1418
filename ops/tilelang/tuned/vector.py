"""One or two rows by a weight. Many small blocks stream it, with no tensor cores and no split."""

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import decoding
from ops.toolkit import autotune


def by_term(tile: T.Tensor, threads: int) -> T.Fragment:
    """A thread holds the same eight adjacent terms of every row."""
    return T.Fragment(tile.shape, forward_thread_fn=lambda row, k: k // 8 % threads)


@T.macro
def finish(sums, output, addend, beta, alpha, col):
    for i, j in T.Parallel(*sums.shape):
        extra = 0 if addend is None else beta * addend[i, col + j]
        output[i, col + j] = alpha * sums[i, j] + extra


@jit()
def vector(
    input: T.Tensor,
    weight: T.Tensor,
    output: T.Tensor,
    addend: "T.Tensor | None",
    beta: T.float32,
    alpha: T.float32,
    BLOCK_N: int,
    BLOCK_K: int,
    THREADS: int,
):
    M, K = input.shape
    with T.Kernel(T.ceildiv(weight.shape[0], BLOCK_N), threads=THREADS) as block:
        x = T.alloc_fragment((M, BLOCK_K), input.dtype)
        w = T.alloc_fragment((BLOCK_N, BLOCK_K), weight.dtype)
        running = T.alloc_reducer((M, BLOCK_N), T.float32)
        sums = T.alloc_fragment((M, BLOCK_N), T.float32)
        T.annotate_layout({x: by_term(x, THREADS), w: by_term(w, THREADS)})
        T.reducer_init(running)
        for step in T.serial(T.ceildiv(K, BLOCK_K)):
            T.copy(weight[block * BLOCK_N, step * BLOCK_K], w)
            if step == 0:  # The first weights arrive while the last kernel computes the input.
                wait_for_inputs()
            T.copy(input[0, step * BLOCK_K], x)
            for i, j, k in T.Parallel(M, BLOCK_N, BLOCK_K):
                T.reducer_update(running[i, j], T.float32(x[i, k]) * w[j, k])
        T.finalize_reducer(running, sums, batch=M * BLOCK_N)
        finish(sums, output, addend, beta, alpha, block * BLOCK_N)


@autotune(decoding.VECTOR)
def multiply(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    **config: int,
) -> None:
    vector(input, mat2.T, output, addend, beta, alpha, **config)
