"""The tuned rotation, the other way."""

from ops.ninetoothed.tuned import rotary_position_embedding as forward
from ops.shared import spaces
from ops.shared.tuning import autotune

accepts = forward.accepts


@autotune(spaces.ROTARY)
def launch(*arguments, **config: int) -> None:
    forward.rotate(*arguments, backward=True, **config)
