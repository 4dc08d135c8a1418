"""A row that fits a block's registers is read once."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import launch_rows
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

poly_norm = Kernel(__file__, "poly_norm")


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(
    input: Tensor, weight: Tensor, bias: Tensor, output: Tensor, eps: float, **config: int
) -> None:
    launch_rows(poly_norm, input, weight, bias, output, eps, **config)
