import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.gathering import chosen_rows, gather_rows
from ops.tilelang.kernels.product import Form, Tile, buffers, dot, load, locate, pipelined, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import sparse
from ops.toolkit import autotune


@jit(input="m k", weight="neurons N", index="count", output="m N")
def gather_matmul_row(
    input: T.Tensor,
    weight: T.Tensor,
    index: T.Tensor,
    bias: "T.Tensor | None",
    output: T.Tensor,
    form: Form,
    tile: Tile,
) -> None:
    (m, k), (neurons, n) = input.shape, weight.shape
    across = T.ceildiv(n, tile.BLOCK_N)
    with T.Kernel(T.ceildiv(m, tile.BLOCK_M) * across, threads=tile.THREADS) as block:
        row, col = locate(block, across, tile)
        left, right, result = buffers(input.dtype, form, tile)
        for step in pipelined(k, tile.BLOCK_K, tile.STAGES):
            start = T.cast(step, row.dtype) * tile.BLOCK_K
            chosen = chosen_rows(index, start, tile.BLOCK_K, neurons)
            load(input, (row, start), left, form)
            gather_rows(weight, chosen, col, right, tile.THREADS)
            dot(left, right, result, form)

        if bias is not None:
            for i, j in T.Parallel(*result.shape):
                result[i, j] += bias[col + j]
        store(result, output, (row, col))


@autotune(sparse.GATHER_ROW)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    precision: str,
    **config: int,
) -> None:
    gather_matmul_row(input, weight, index, bias, output, Form(precision), Tile(**config))
