"""The tuned product, with the sum in its epilogue."""

from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.tuned import mm
from ops.triton.tuned.descriptors import describable


def accepts(input: Tensor, mat1: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return mm.accepts(mat1, mat2, output) and describable(input)


@autotune(spaces.GROUPED_ADDMM)
def launch(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    output: Tensor,
    beta: float,
    alpha: float,
    _: str,
    **config: int,
) -> None:
    mm.multiply(mat1, mat2, output, input, beta, alpha, **config)
