"""The tuned rotation, the other way."""

from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.tuned import rotary_position_embedding as forward

accepts = forward.accepts


@autotune(spaces.ROTARY)
def launch(
    grad_output: Tensor, sin: Tensor, cos: Tensor, grad_input: Tensor, _: bool, **config: int
) -> None:
    forward.rotate(grad_output, sin, cos, grad_input, True, **config)
