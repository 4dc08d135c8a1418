"""A row that fits a block's registers is read once. So is a longer one, by a cluster."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.rows import launch_rows
from ops.cuda.runtime import Kernel
from ops.cuda.tuned import long_softmax
from ops.toolkit import autotune

softmax = Kernel(__file__, "softmax")


@autotune(spaces.WHOLE_ROWS)
def whole_rows(input: Tensor, output: Tensor, **config: int) -> None:
    launch_rows(softmax, input, output, **config)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW or long_softmax.accepts(input)


def launch(input: Tensor, output: Tensor) -> None:
    (long_softmax.launch if long_softmax.accepts(input) else whole_rows)(input, output)
