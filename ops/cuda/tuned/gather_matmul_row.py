from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.cuda.tuned import vector
from ops.toolkit import autotune

gather_matmul_row = Kernel(__file__, "gather_matmul_row")


def accepts(input: Tensor, weight: Tensor, *_: object) -> bool:
    narrow = max(len(weight), weight.stride(0)) < 2**31
    return vector.suits(input) and input.stride(1) == 1 and vector_width(weight) == 8 and narrow


@autotune(spaces.STREAMED_ROWS)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    _: str,
    WARPS: int,
    TERMS: int,
) -> None:
    width = 4 if vector_width(input) >= 4 else 1
    kernel = gather_matmul_row[input.dtype, index.dtype, width, WARPS, TERMS]
    start = kernel(cdiv(output.shape[1], 64), 32 * WARPS, WARPS * 16 * 64 * 4)
    start(input, weight, index, bias, output)
