from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import launch_rows
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

TAKES = ("unit_offset",)

rms_norm = Kernel(__file__, "rms_norm")


@autotune(spaces.ROWS)
def launch(
    input: Tensor,
    weight: Tensor | None,
    output: Tensor,
    eps: float,
    unit_offset: bool = False,
    **config: int,
) -> None:
    launch_rows(rms_norm, input, weight, output, eps, unit_offset, **config)
