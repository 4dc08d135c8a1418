"""The thin product or the persistent one."""

from torch import Tensor

from ops.triton.kernels import mm
from ops.triton.tuned import persistent, thin

multiply_thin = thin.built_on(mm.launch)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or persistent.accepts(input, mat2, output)


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    multiply = multiply_thin if thin.accepts(input) else persistent.multiply
    multiply(input, mat2, output, None, 0.0, 1.0)
