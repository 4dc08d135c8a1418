from torch import Tensor

from ops.ninetoothed.kernels.rotary_position_embedding import application
from ops.ninetoothed.kernels.tiling import arrange_elements
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import autotune


@autotune(spaces.ELEMENTWISE)
def launch(
    grad_output: Tensor,
    sin: Tensor,
    cos: Tensor,
    grad_input: Tensor,
    interleaved: bool,
    **config: int,
) -> None:
    # With the two features of each pair swapped, the rotation goes the other way.
    inputs, outputs = pairs(grad_output, interleaved)[::-1], pairs(grad_input, interleaved)[::-1]
    run(arrange_elements, application, *inputs, sin, cos, *outputs, **config)
