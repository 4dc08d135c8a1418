"""The host's side of vector.cuh, and its dense product."""

from typing import NamedTuple

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.toolkit import autotune, capability

vector = Kernel(__file__, "vector")


class Stream(NamedTuple):
    BLOCK_M: int
    BLOCK_N: int
    WARPS: int
    LOADS: int

    def __str__(self) -> str:
        return f"Stream<{', '.join(map(str, self))}>"


def suits(input: Tensor) -> bool:
    suited = input.itemsize == 2 and len(input) <= 16 and input.shape[1] < 2**30
    return suited and capability(input.device) == (9, 0)


def accepts(input: Tensor, mat2: Tensor) -> bool:
    return suits(input) and len(mat2) >= 1024 and vector_width(input, mat2.T) == 8


@autotune(spaces.VECTOR)
def multiply(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    **config: int,
) -> None:
    tile = Stream(8 * cdiv(len(input), 8), **config)
    start = vector[input.dtype, tile](cdiv(output.shape[1], tile.BLOCK_N), 32 * tile.WARPS)
    start(input, mat2, output, addend, beta, alpha)
