from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

bmm = Kernel(__file__, "bmm")


@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    tile = Tiling(input.itemsize, layout(input), layout(mat2.mT), precision, **config)
    grid = len(output) * tile.tiles(*output.shape[1:])
    bmm[input.dtype, tile](grid, tile.threads, tile.shared)(input, mat2, output)
