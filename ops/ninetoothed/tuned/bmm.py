"""The plain kernel in grouped order."""

from torch import Tensor

from ops.ninetoothed.kernels import bmm, mm
from ops.ninetoothed.tuned import grouped
from ops.shared import spaces
from ops.shared.tuning import autotune


@autotune(spaces.GROUPED)
def multiply(input: Tensor, mat2: Tensor, output: Tensor, **config: int) -> None:
    arguments = input, mat2, output, "ieee"
    grouped.multiply(bmm.arrangement, mm.application, output.shape[-1], *arguments, **config)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> bool:
    return grouped.accepts(input, output)


def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str) -> None:
    multiply(*grouped.operands(input, mat2, output), output)
