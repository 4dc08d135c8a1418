from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import launch_rows
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

softmax = Kernel(__file__, "softmax")


@autotune(spaces.ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    launch_rows(softmax, input, output, **config)
