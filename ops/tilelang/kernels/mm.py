import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.product import Form, Tile, factors, locate, product, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import products
from ops.toolkit import autotune


@jit(input="p q", mat2="r s", output="m n")
def mm(input: T.Tensor, mat2: T.Tensor, form: Form, output: T.Tensor, tile: Tile) -> None:
    m, n = output.shape
    across = T.ceildiv(n, tile.BLOCK_N)
    with T.Kernel(T.ceildiv(m, tile.BLOCK_M) * across, threads=tile.THREADS) as block:
        row, col = locate(block, across, tile)
        store(product(input, mat2, (), row, col, form, tile), output, (row, col))


@autotune(products.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    mm(*factors(input, mat2, precision), output, Tile(**config))
