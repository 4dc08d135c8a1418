from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import launch_rows
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

TAKES = ("unit_offset",)

fused_add_rms_norm = Kernel(__file__, "fused_add_rms_norm")


@autotune(spaces.ROWS)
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
