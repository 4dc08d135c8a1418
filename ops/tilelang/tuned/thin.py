"""Up to 16 rows by a weight. Narrow tiles fill the GPU, and deep pipelines keep its memory busy."""

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.runtime import aligned, jit
from ops.tilelang.spaces import decoding
from ops.tilelang.tuned import vector
from ops.toolkit import autotune, overlapping

_ROWS, _CACHE_LINE = 16, 64


@jit(input="m K", output="m N", addend="m N")
def thin(
    input: T.Tensor,
    weight: T.Tensor,
    output: T.Tensor,
    addend: "T.Tensor | None",
    beta: T.float32,
    alpha: T.float32,
    BLOCK_N: int,
    BLOCK_K: int,
    STAGES: int,
    THREADS: int,
):
    T.annotate_pass_configs({"tl.disable_warp_specialized": True})
    N, K = weight.shape
    with T.Kernel(T.ceildiv(N, BLOCK_N), threads=THREADS) as block:
        x = T.alloc_shared((_ROWS, BLOCK_K), input.dtype)
        w = T.alloc_shared((BLOCK_N, BLOCK_K), weight.dtype)
        sums = T.alloc_fragment((_ROWS, BLOCK_N), T.float32)
        if overlapping():  # The first weights arrive while the last kernel computes the input.
            for j, line in T.Parallel(BLOCK_N, T.ceildiv(min(STAGES * BLOCK_K, K), _CACHE_LINE)):
                T.prefetch_l2(weight[T.min(block * BLOCK_N + j, N - 1), line * _CACHE_LINE])
        wait_for_inputs()
        T.clear(sums)
        for step in T.Pipelined(T.ceildiv(K, BLOCK_K), num_stages=STAGES):
            T.copy(weight[block * BLOCK_N, step * BLOCK_K], w)
            T.copy(input[0, step * BLOCK_K], x)
            T.gemm(x, w, sums, transpose_B=True)
        vector.finish(sums, output, addend, beta, alpha, block * BLOCK_N)


@autotune(decoding.THIN)
def on_tensor_cores(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    **config: int,
) -> None:
    thin(input, mat2.T, output, addend, beta, alpha, **config)


def accepts(input: Tensor, mat2: Tensor) -> bool:
    return input.itemsize == 2 and len(input) <= _ROWS and aligned(mat2.T)


def multiply(input: Tensor, mat2: Tensor, *rest: Tensor | float | None) -> None:
    few = len(input) <= decoding.VECTOR_ROWS and len(mat2) >= decoding.SHORTEST_VECTOR
    (vector.multiply if few else on_tensor_cores)(input, mat2, *rest)
