"""The thin product, or the plain kernel in grouped order."""

from torch import Tensor

from ops.ninetoothed.kernels import mm
from ops.ninetoothed.tuned import grouped, thin
from ops.shared import spaces
from ops.shared.tuning import autotune

multiply_thin = thin.built_on(mm.launch)


@autotune(spaces.GROUPED)
def multiply(input: Tensor, mat2: Tensor, output: Tensor, **config: int) -> None:
    arguments = input, mat2, output, "ieee"
    grouped.multiply(mm.arrangement, mm.application, output.shape[-1], *arguments, **config)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return thin.accepts(input) or grouped.accepts(input, output)


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    if thin.accepts(input):
        multiply_thin(input, mat2, output, None, 0.0, 1.0)
    else:
        multiply(*grouped.operands(input, mat2, output), output)
