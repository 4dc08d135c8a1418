from torch import Tensor

from ops.shared import Launch
from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.views.layout import rows_along

PARTS = ("softmax_backward",)


def backward(
    parts: Parts, wanted: Wanted, grad_output: Tensor, *, output: Tensor, dim: int
) -> Gradients:
    return {"input": parts.softmax_backward(output, grad_output, dim)}


def run(launch: Launch, output: Tensor, grad_output: Tensor, dim: int) -> Tensor:
    grad_input = output.new_empty(output.shape)
    if grad_input.numel():
        launch(*rows_along(dim, output, grad_output, grad_input))
    return grad_input
