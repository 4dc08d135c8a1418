"""The thin product or the persistent one, with the sum in its epilogue."""

from torch import Tensor

from ops.helion.kernels import addmm
from ops.helion.tuned import mm, persistent, thin

multiply_thin = thin.built_on(addmm.launch)
multiply_persistent = persistent.built_on(addmm.addmm_kernel)


def accepts(input: Tensor, *rest: Tensor) -> bool:
    return mm.accepts(*rest)


def launch(
    input: Tensor, mat1: Tensor, mat2: Tensor, output: Tensor, beta: float, alpha: float, _: str
) -> None:
    multiply = multiply_thin if thin.accepts(mat1) else multiply_persistent
    multiply(mat1, mat2, output, input, beta, alpha)
