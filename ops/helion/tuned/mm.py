"""The thin product or the persistent one."""

from torch import Tensor

from ops.helion.kernels import mm
from ops.helion.tuned import persistent, thin

multiply_thin = thin.built_on(mm.launch)
multiply_persistent = persistent.built_on(mm.mm_kernel)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or persistent.accepts(input, output)


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    multiply = multiply_thin if thin.accepts(input) else multiply_persistent
    multiply(input, mat2, output, None, 0.0, 1.0)
