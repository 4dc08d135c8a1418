"""A few long rows: blocks share a row, and a second kernel joins their sums."""

import tilelang.language as T
import torch
from torch import Tensor

from ops.tilelang.kernels.rows import store
from ops.tilelang.kernels.softmax import load_scores
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune


@jit(input="m n", peaks="m PARTS", totals="m PARTS")
def sum_parts(input: T.Tensor, peaks: T.Tensor, totals: T.Tensor, BLOCK_N: int, THREADS: int):
    T.annotate_pass_configs({"tl.enable_fast_math": True})
    with T.Kernel(peaks.shape[1], input.shape[0], threads=THREADS) as (part, row):
        x = T.alloc_fragment((1, BLOCK_N), T.float32)
        peak = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        load_scores(input, row, part * BLOCK_N, x)
        T.fill(peak, T.min_value(T.float32))  # -inf minus -inf would be NaN.
        T.reduce_max(x, peak, clear=False)
        for i, j in T.Parallel(1, BLOCK_N):
            x[i, j] = T.exp(x[i, j] - peak[i])
        T.reduce_sum(x, total)
        T.copy(peak, peaks[row, part : part + 1])
        T.copy(total, totals[row, part : part + 1])


@jit(input="m n", peaks="m PARTS", totals="m PARTS", output="m n")
def normalize(
    input: T.Tensor, peaks: T.Tensor, totals: T.Tensor, output: T.Tensor, BLOCK_N: int, THREADS: int
):
    T.annotate_pass_configs({"tl.enable_fast_math": True})
    m, PARTS = peaks.shape
    with T.Kernel(PARTS, m, threads=THREADS) as (part, row):
        x = T.alloc_fragment((1, BLOCK_N), T.float32)
        each = T.alloc_fragment((1, T.ceildiv(PARTS, THREADS) * THREADS), T.float32)
        peak = T.alloc_fragment((1,), T.float32)
        total = T.alloc_fragment((1,), T.float32)
        load_scores(input, row, part * BLOCK_N, x)
        load_scores(peaks, row, 0, each)
        T.reduce_max(each, peak)
        for i, j in T.Parallel(*each.shape):
            each[i, j] = totals[row, j] * T.exp(each[i, j] - peak[i])
        T.reduce_sum(each, total)
        for i, j in T.Parallel(1, BLOCK_N):
            x[i, j] = T.exp(x[i, j] - peak[i]) / total[i]
        store(x, output, row, part * BLOCK_N)


@autotune(rows.SHARED_ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    parts = -(-input.shape[1] // config["BLOCK_N"])
    peaks, totals = (input.new_empty(len(input), parts, dtype=torch.float32) for _ in range(2))
    sum_parts(input, peaks, totals, **config)
    normalize(input, peaks, totals, output, **config)
