from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

gather_matmul_row = Kernel(__file__, "gather_matmul_row")


@autotune(spaces.GATHER)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    precision: str,
    **config: int,
) -> None:
    tile = Tiling(input.itemsize, layout(input), layout(weight.T, terms=1), precision, **config)
    kernel = gather_matmul_row[input.dtype, index.dtype, tile]
    kernel(tile.tiles(*output.shape), tile.threads, tile.shared)(input, weight, index, bias, output)
