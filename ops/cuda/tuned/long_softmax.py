"""The blocks of a cluster each hold a part of a row, and send each other their sums."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import row_tile
from ops.cuda.runtime import Kernel, cdiv
from ops.toolkit import autotune, capability

long_softmax = Kernel(__file__, "long_softmax")


def accepts(input: Tensor) -> bool:
    fits = spaces.LONGEST_WHOLE_ROW < input.shape[-1] <= spaces.LONGEST_SHARED_ROW
    return fits and capability(input.device) == (9, 0)


@autotune(spaces.SHARED_ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    tile, parts = row_tile(input, output, **config), cdiv(input.shape[-1], config["BLOCK_N"])
    kernel = long_softmax[input.dtype, input.ndim, tile, parts]
    kernel(tile.grid(input) * parts, tile.block, cluster=parts)(input, output)
