"""With the sizes compiled in and the window unrolled, the taps share their index arithmetic."""

import math

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.max_pool2d import arrangement
from ops.ninetoothed.runtime import EVERY_SIZE, run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(input, output):
    peak = ntl.full(output.shape, float("-inf"), ntl.float32)
    for tap in ntl.static_range(input.shape[0]):
        peak = ntl.maximum(peak, input[tap], ntl.PropagateNan.ALL)
    output = peak


def accepts(input: Tensor, output: Tensor, window: tuple, *_: object) -> bool:
    return math.prod(window) <= spaces.MOST_UNROLLED_TAPS


@autotune(spaces.POOLING)
def launch(
    input: Tensor, output: Tensor, window: tuple, stride: tuple, padding: tuple, **config: int
) -> None:
    options = {"window": window, "stride": stride, "padding": padding, "static": EVERY_SIZE}
    run(arrangement, application, input, output, other=float("-inf"), **options, **config)
