import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.product import Form, Tile, factors, locate, product, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import products
from ops.toolkit import autotune


@jit(input="m n", mat1="p q", mat2="r s", output="m n")
def addmm(
    input: T.Tensor,
    mat1: T.Tensor,
    mat2: T.Tensor,
    form: Form,
    output: T.Tensor,
    beta: T.float32,
    alpha: T.float32,
    tile: Tile,
) -> None:
    m, n = output.shape
    across = T.ceildiv(n, tile.BLOCK_N)
    with T.Kernel(T.ceildiv(m, tile.BLOCK_M) * across, threads=tile.THREADS) as block:
        row, col = locate(block, across, tile)
        result = product(mat1, mat2, (), row, col, form, tile)
        for i, j in T.Parallel(*result.shape):
            result[i, j] = beta * T.float32(input[row + i, col + j]) + alpha * result[i, j]
        store(result, output, (row, col))


@autotune(products.ADDMM)
def launch(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    output: Tensor,
    beta: float,
    alpha: float,
    precision: str,
    **config: int,
) -> None:
    addmm(input, *factors(mat1, mat2, precision), output, beta, alpha, Tile(**config))
