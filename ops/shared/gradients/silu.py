from torch import Tensor

from ops.shared import Launch
from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.views.layout import elementwise

PARTS = ("silu_backward",)


def backward(parts: Parts, wanted: Wanted, grad_output: Tensor, *, input: Tensor) -> Gradients:
    return {"input": parts.silu_backward(input, grad_output)}


def run(launch: Launch, input: Tensor, grad_output: Tensor) -> Tensor:
    return elementwise(launch, input, grad_output)[0]
