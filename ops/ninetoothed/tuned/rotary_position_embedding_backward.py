"""The tuned rotation, the other way."""

from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.ninetoothed.tuned import rotary_position_embedding as forward
from ops.shared import spaces
from ops.shared.tuning import autotune

accepts = forward.accepts


@autotune(spaces.ROTARY)
def launch(
    grad_output: Tensor, sin: Tensor, cos: Tensor, grad_input: Tensor, _: bool, **config: int
) -> None:
    run(forward.arrangement, forward.application, grad_output, sin, cos, grad_input, True, **config)
