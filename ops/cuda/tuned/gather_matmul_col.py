"""Few rows take the thin product."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel
from ops.cuda.tuned import thin
from ops.toolkit import autotune

gather_matmul_col = Kernel(__file__, "gather_matmul_col")


def accepts(input: Tensor, *_: object) -> bool:
    return thin.accepts(input)


@autotune(spaces.THIN_GATHER)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    activation: str | None,
    precision: str,
    BLOCKS: int,
    **config: int,
) -> None:
    tile = Tiling(input.itemsize, layout(input), layout(weight, lines=1), precision, **config)
    kernel = gather_matmul_col[
        input.dtype, index.dtype, f"Activation::{activation or 'none'}", tile, BLOCKS
    ]
    kernel(**thin.split(tile, output, input.shape[1], BLOCKS))(input, weight, index, bias, output)
