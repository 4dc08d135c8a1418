"""A row that fits one block is read once."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_tiles
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(output, grad_output, grad_input):
    y, grad = ntl.cast(output, ntl.float32), grad_output
    grad_input = y * (grad - ntl.sum(y * grad, 1)[:, None])


def accepts(output: Tensor, *_: object) -> bool:
    return output.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(*tensors: Tensor, **config: int) -> None:
    run(arrange_tiles, application, *tensors, **config)
