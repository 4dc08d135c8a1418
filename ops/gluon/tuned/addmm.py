"""The persistent product, with the sum in its epilogue."""

from torch import Tensor

from ops.gluon.tuned import persistent
from ops.toolkit import fits_int32


def accepts(input: Tensor, mat1: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return persistent.accepts(mat1, mat2, output) and fits_int32(input)


def launch(
    input: Tensor, mat1: Tensor, mat2: Tensor, output: Tensor, beta: float, alpha: float, _: str
) -> None:
    persistent.multiply(mat1, mat2, output, input, beta, alpha)
