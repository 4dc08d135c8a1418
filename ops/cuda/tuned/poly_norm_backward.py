"""A row that fits a block's registers is read once."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import launch_rows
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

poly_norm_backward = Kernel(__file__, "poly_norm_backward")


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(
    input: Tensor,
    weight: Tensor,
    grad_output: Tensor,
    grad_input: Tensor,
    by_row: Tensor,
    eps: float,
    **config: int,
) -> None:
    launch_rows(poly_norm_backward, input, weight, grad_output, grad_input, by_row, eps, **config)
