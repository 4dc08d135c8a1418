import triton
from torch import Tensor

from ops.shared import spaces
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import autotune
from ops.triton.kernels.rotary_position_embedding import rotary_kernel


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
    n = sin.numel()
    grid = (triton.cdiv(n, config["BLOCK_N"]),)
    strides = inputs[0].stride(), sin.stride(), cos.stride(), outputs[0].stride()
    rotary_kernel[grid](*inputs, sin, cos, *outputs, *strides, tuple(sin.shape), n, **config)
