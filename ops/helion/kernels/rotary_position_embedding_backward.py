from torch import Tensor

from ops.helion.kernels.rotary_position_embedding import rotary_kernel
from ops.helion.runtime import run_flat
from ops.toolkit import autotune, pairs, spaces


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
    run_flat(rotary_kernel, *inputs, sin, cos, *outputs, **config)
