import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_elements
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import autotune


def application(first, second, sin, cos, out_first, out_second):
    sine, cosine = sin, cos
    x = ntl.cast(first, ntl.float32)
    y = ntl.cast(second, ntl.float32)
    out_first = x * cosine - y * sine
    out_second = x * sine + y * cosine


@autotune(spaces.ELEMENTWISE)
def launch(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool, **config: int
) -> None:
    inputs, outputs = pairs(input, interleaved), pairs(output, interleaved)
    run(arrange_elements, application, *inputs, sin, cos, *outputs, **config)
