from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

mm = Kernel(__file__, "mm")


@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    tile = Tiling(input.itemsize, layout(input), layout(mat2.T), precision, **config)
    mm[input.dtype, tile](tile.tiles(*output.shape), tile.threads, tile.shared)(input, mat2, output)
