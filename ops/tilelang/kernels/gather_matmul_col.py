import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.gathering import chosen_rows, gather_rows
from ops.tilelang.kernels.product import Form, Tile, buffers, dot, load, locate, pipelined, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import sparse
from ops.toolkit import autotune

_ACTIVATIONS = {
    None: lambda x: x,
    "relu": lambda x: T.if_then_else(x < 0, 0.0, x),
    "gelu": lambda x: x * (0.5 + 0.5 * T.erf(x * 0.5**0.5)),
    "silu": lambda x: x * T.sigmoid(x),
}


@jit(input="m K", weight="neurons K", index="n", bias="neurons", output="m n")
def gather_matmul_col(
    input: T.Tensor,
    weight: T.Tensor,
    index: T.Tensor,
    bias: "T.Tensor | None",
    output: T.Tensor,
    activation: str | None,
    form: Form,
    tile: Tile,
) -> None:
    (m, n), (neurons, k) = output.shape, weight.shape
    across = T.ceildiv(n, tile.BLOCK_N)
    with T.Kernel(T.ceildiv(m, tile.BLOCK_M) * across, threads=tile.THREADS) as block:
        row, col = locate(block, across, tile)
        chosen = chosen_rows(index, col, tile.BLOCK_N, neurons)
        left, right, result = buffers(input.dtype, form, tile)
        for step in pipelined(k, tile.BLOCK_K, tile.STAGES):
            start = T.cast(step, row.dtype) * tile.BLOCK_K
            load(input, (row, start), left, form)
            gather_rows(weight, chosen, start, right, tile.THREADS)
            dot(left, right, result, form)

        if bias is not None:
            owners = chosen_rows(index, col, tile.BLOCK_N, neurons)  # In the result's layout.
            for i, j in T.Parallel(*result.shape):
                result[i, j] += bias[owners[j]]
        for i, j in T.Parallel(*result.shape):
            result[i, j] = _ACTIVATIONS[activation](result[i, j])
        store(result, output, (row, col))


@autotune(sparse.GATHER_COL)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    activation: str | None,
    precision: str,
    **config: int,
) -> None:
    form = Form(precision, transposed=(False, True))
    gather_matmul_col(input, weight, index, bias, output, activation, form, Tile(**config))
