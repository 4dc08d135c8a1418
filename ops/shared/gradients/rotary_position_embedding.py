"""The input's gradient is the opposite rotation. The tables get none."""

from torch import Tensor

from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.operators import rotary_position_embedding

PARTS = ("rotary_position_embedding_backward",)


def backward(
    parts: Parts,
    wanted: Wanted,
    grad_output: Tensor,
    *,
    sin_table: Tensor,
    cos_table: Tensor,
    interleaved: bool,
) -> Gradients:
    rotate_back = parts.rotary_position_embedding_backward
    return {"input": rotate_back(grad_output, sin_table, cos_table, interleaved)}


run = rotary_position_embedding.forward
