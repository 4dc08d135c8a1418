"""A row that fits one block is read once. A few longer ones are shared among blocks."""

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.rows import blocks, store
from ops.tilelang.kernels.softmax import load_scores
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.tilelang.tuned import long_softmax
from ops.toolkit import autotune, spaces


@jit(input="m ... n", output="m ... n")
def softmax(input: T.Tensor, output: T.Tensor, BLOCK_M: int, BLOCK_N: int, THREADS: int):
    T.annotate_pass_configs({"tl.enable_fast_math": True})
    with T.Kernel(blocks(input, BLOCK_M), threads=THREADS) as block:
        x = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        peak = T.alloc_fragment((BLOCK_M,), T.float32)
        total = T.alloc_fragment((BLOCK_M,), T.float32)
        wait_for_inputs()
        load_scores(input, block * BLOCK_M, 0, x)
        T.reduce_max(x, peak)
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            x[i, j] = T.exp(x[i, j] - peak[i])
        T.reduce_sum(x, total)
        for i, j in T.Parallel(BLOCK_M, BLOCK_N):
            x[i, j] /= total[i]
        store(x, output, block * BLOCK_M, 0)


@autotune(rows.WHOLE_ROWS)
def whole_rows(input: Tensor, output: Tensor, **config: int) -> None:
    softmax(input, output, **config)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW or spaces.has_few_long_rows(input)


def launch(input: Tensor, output: Tensor) -> None:
    (long_softmax.launch if spaces.has_few_long_rows(input) else whole_rows)(input, output)
