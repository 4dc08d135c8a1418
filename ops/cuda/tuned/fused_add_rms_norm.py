"""A row that fits a block's registers is read once."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import launch_rows
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

fused_add_rms_norm = Kernel(__file__, "fused_add_rms_norm")


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(
    input: Tensor,
    residual: Tensor,
    weight: Tensor | None,
    output: Tensor,
    total: Tensor,
    eps: float,
    unit_offset: bool = False,
    **config: int,
) -> None:
    launch_rows(
        fused_add_rms_norm, input, residual, weight, output, total, eps, unit_offset, **config
    )
