"""Copies into a layout that a tuned path reads faster."""

from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_tiles
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(input, output):
    output = input


@autotune(spaces.COPY)
def copy(input: Tensor, output: Tensor, **config: int) -> None:
    """The rows of `output` may be padded to a multiple of up to 16, and then end in zeros."""
    run(arrange_tiles, application, input, output, static=input.shape[1:-1], **config)
