from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import row_tile
from ops.cuda.runtime import Kernel, cdiv
from ops.toolkit import autotune

sum_rows, sum_columns = Kernel(__file__, "sum_rows"), Kernel(__file__, "sum_columns")


@autotune(spaces.SUMS)
def launch(input: Tensor, output: Tensor, scale: float, **config: int) -> None:
    if spaces.sums_columns(input):
        input, tile = input.T, row_tile(input.T, output, **config)
        depth = 8 if len(input) > tile.rows else 1
        kernel = sum_columns[input.dtype, output.dtype, tile, depth]
        grid = cdiv(len(output), config["BLOCK_N"])
    else:
        tile = row_tile(input, **config)
        kernel, grid = sum_rows[input.dtype, output.dtype, input.ndim, tile], tile.grid(input)
    # It mostly follows the kernel that made its terms, and is short beside its own start.
    kernel(grid, tile.block, dependent=True)(input, output, scale)
