import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.indexing import split
from ops.tilelang.kernels.product import Form, Tile, factors, locate, product, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import products
from ops.toolkit import autotune


@jit(input="b p q", mat2="b r s", output="b m n")
def bmm(input: T.Tensor, mat2: T.Tensor, form: Form, output: T.Tensor, tile: Tile) -> None:
    b, m, n = output.shape
    across = T.ceildiv(n, tile.BLOCK_N)
    tiles = T.ceildiv(m, tile.BLOCK_M) * across
    with T.Kernel(b * tiles, threads=tile.THREADS) as block:
        batch, place = split(block, tiles)
        row, col = locate(place, across, tile)
        store(product(input, mat2, (batch,), row, col, form, tile), output, (batch, row, col))


@autotune(products.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    bmm(*factors(input, mat2, precision), output, Tile(**config))
