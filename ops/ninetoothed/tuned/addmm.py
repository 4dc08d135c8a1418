"""The thin product, or the plain kernel in grouped order."""

from torch import Tensor

from ops.ninetoothed.kernels import addmm
from ops.ninetoothed.tuned import grouped, mm, thin
from ops.shared import spaces
from ops.shared.tuning import autotune

multiply_thin = thin.built_on(addmm.launch)


@autotune(spaces.GROUPED)
def multiply(
    mat1: Tensor, mat2: Tensor, output: Tensor, input: Tensor, *scalars: float, **config: int
) -> None:
    arguments = input, mat1, mat2, output, *scalars, "ieee"
    grouped.multiply(addmm.arrangement, addmm.application, output.shape[-1], *arguments, **config)


def accepts(input: Tensor, *rest: Tensor) -> bool:
    return mm.accepts(*rest)


def launch(
    input: Tensor, mat1: Tensor, mat2: Tensor, output: Tensor, beta: float, alpha: float, _: str
) -> None:
    if thin.accepts(mat1):
        multiply_thin(mat1, mat2, output, input, beta, alpha)
    else:
        multiply(*grouped.operands(mat1, mat2, output), output, input, beta, alpha)
