from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

addmm = Kernel(__file__, "addmm")


@autotune(spaces.ADDMM)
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
    tile = Tiling(input.itemsize, layout(mat1), layout(mat2.T), precision, **config)
    start = addmm[input.dtype, tile](tile.tiles(*output.shape), tile.threads, tile.shared)
    start(input, mat1, mat2, output, beta, alpha)
