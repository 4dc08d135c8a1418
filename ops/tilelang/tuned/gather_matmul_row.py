"""Only rows of whole vectors get asynchronous loads, so another input is padded first."""

from torch import Tensor

from ops.tilelang.kernels import gather_matmul_row as plain
from ops.tilelang.spaces import sparse
from ops.tilelang.tuned.copying import padded
from ops.toolkit import autotune, fits_int32


@autotune(sparse.GATHER_ROW)
def multiply(*arguments: object, **config: int) -> None:
    plain.launch(*arguments, **config)


def accepts(input: Tensor, *_: object) -> bool:
    length = input.shape[1]
    return input.itemsize == 2 and length % 8 > 0 and length > 1024 and fits_int32(input)


def launch(input: Tensor, *rest: object) -> None:
    multiply(padded(input), *rest)
