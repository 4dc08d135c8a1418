"""Few rows take the vector's product."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv
from ops.cuda.tuned import vector
from ops.toolkit import autotune

gather_matmul_col = Kernel(__file__, "gather_matmul_col")


def accepts(input: Tensor, weight: Tensor, *_: object) -> bool:
    return vector.accepts(input, weight.T)


@autotune(spaces.STREAMED_COLUMNS)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    activation: str | None,
    _: str,
    **config: int,
) -> None:
    tile = vector.Stream(8 * cdiv(len(input), 8), **config)
    function = f"Activation::{activation or 'none'}"
    kernel = gather_matmul_col[input.dtype, index.dtype, function, tile]
    kernel(cdiv(len(index), tile.BLOCK_N), 32 * tile.WARPS)(input, weight, index, bias, output)
