"""The products of `mm`, with the sum in their epilogue."""

from torch import Tensor

from ops.tilelang.tuned import mm
from ops.toolkit import fits_int32


def accepts(input: Tensor, *rest: Tensor) -> bool:
    return mm.accepts(*rest) and fits_int32(input)


def launch(
    input: Tensor, mat1: Tensor, mat2: Tensor, output: Tensor, beta: float, alpha: float, _: str
) -> None:
    mm.choose(mat1, mat2)(mat1, mat2, output, input, beta, alpha)
