"""Few rows take the thin product."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel
from ops.cuda.tuned import thin
from ops.toolkit import autotune

gather_matmul_row = Kernel(__file__, "gather_matmul_row")


def accepts(input: Tensor, *_: object) -> bool:
    return thin.accepts(input)


@autotune(spaces.THIN_GATHER)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    precision: str,
    BLOCKS: int,
    **config: int,
) -> None:
    tile = Tiling(input.itemsize, layout(input), layout(weight.T, terms=1), precision, **config)
    kernel = gather_matmul_row[input.dtype, index.dtype, tile, BLOCKS]
    kernel(**thin.split(tile, output, len(index), BLOCKS))(input, weight, index, bias, output)
