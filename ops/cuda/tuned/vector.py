from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.toolkit import autotune

vector = Kernel(__file__, "vector")


def accepts(input: Tensor, mat2: Tensor) -> bool:
    return len(input) <= 8 and 1024 <= len(mat2) < 2**30 and vector_width(input, mat2.T) == 8


@autotune(spaces.VECTOR)
def multiply(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    WARPS: int,
    LOADS: int,
    AHEAD: int,
) -> None:
    start = vector[input.dtype, WARPS, LOADS](cdiv(output.shape[1], 8), 32 * WARPS)
    start(input, mat2, output, addend, beta, alpha, AHEAD)
