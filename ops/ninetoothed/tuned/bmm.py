"""The plain kernel, in the tuned product's order and with its constant sizes."""

from torch import Tensor

from ops.ninetoothed.kernels import bmm, mm
from ops.ninetoothed.kernels.making import run
from ops.ninetoothed.tuned.mm import accepts, in_groups
from ops.shared import spaces
from ops.shared.tuning import autotune

__all__ = ["accepts", "launch"]

arrangement = in_groups(bmm.arrangement)


@autotune(spaces.GROUPED_MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    run(arrangement, mm.application, input, mat2, output, precision, static=True, **config)
