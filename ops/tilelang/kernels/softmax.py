import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.rows import blocks, load, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune


@T.macro
def load_scores(input, row, col, scores):
    x = load(input, row, col, *scores.shape)
    for i, j in T.Parallel(*scores.shape):
        scores[i, j] = T.Select(
            col + j < input.shape[-1], T.float32(x[i, j]), -T.infinity(T.float32)
        )


@jit(input="m ... n", output="m ... n")
def softmax(input: T.Tensor, output: T.Tensor, BLOCK_M: int, BLOCK_N: int, THREADS: int):
    T.annotate_pass_configs({"tl.enable_fast_math": True})
    with T.Kernel(blocks(input, BLOCK_M), threads=THREADS) as block:
        x = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        peak = T.alloc_fragment((BLOCK_M,), T.float32)
        old_peak = T.alloc_fragment((BLOCK_M,), T.float32)
        total = T.alloc_fragment((BLOCK_M,), T.float32)
        wait_for_inputs()

        T.fill(peak, T.min_value(T.float32))  # -inf minus -inf would be NaN.
        T.clear(total)
        for col in T.serial(0, input.shape[-1], BLOCK_N):
            load_scores(input, block * BLOCK_M, col, x)
            T.copy(peak, old_peak)
            T.reduce_max(x, peak, clear=False)
            for i in T.Parallel(BLOCK_M):
                total[i] *= T.exp(old_peak[i] - peak[i])
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                x[i, j] = T.exp(x[i, j] - peak[i])
            T.reduce_sum(x, total, clear=False)

        for col in T.serial(0, input.shape[-1], BLOCK_N):
            load_scores(input, block * BLOCK_M, col, x)
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                x[i, j] = T.exp(x[i, j] - peak[i]) / total[i]
            store(x, output, block * BLOCK_M, col)


@autotune(rows.ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    softmax(input, output, **config)
