"""The plain kernel, in the tuned product's order and with its constant sizes."""

from torch import Tensor

from ops.ninetoothed.kernels import addmm
from ops.ninetoothed.kernels.making import run
from ops.ninetoothed.tuned import mm
from ops.shared import spaces
from ops.shared.tuning import autotune

arrangement = mm.in_groups(addmm.arrangement)


def accepts(input: Tensor, *rest: Tensor) -> bool:
    return mm.accepts(*rest)


@autotune(spaces.GROUPED_ADDMM)
def launch(*arguments: Tensor | float | str, **config: int) -> None:
    run(arrangement, addmm.application, *arguments, static=True, **config)
