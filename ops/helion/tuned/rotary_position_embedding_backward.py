"""The tuned rotation, the other way."""

from torch import Tensor

from ops.helion.runtime import run
from ops.helion.tuned import rotary_position_embedding as forward
from ops.toolkit import autotune, spaces

accepts = forward.accepts


@autotune(spaces.ROTARY)
def launch(
    grad_output: Tensor, sin: Tensor, cos: Tensor, grad_input: Tensor, _: bool, **config: int
) -> None:
    run(forward.rotary_kernel, grad_output, sin, cos, grad_input, True, blocks="NM", **config)
