from torch import Tensor

from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.layout import elementwise
from ops.shared.operators import Launch

PARTS = ("silu_backward",)


def backward(parts: Parts, wanted: Wanted, grad_output: Tensor, *, input: Tensor) -> Gradients:
    return {"input": parts.silu_backward(input, grad_output)}


def run(launch: Launch, input: Tensor, grad_output: Tensor) -> Tensor:
    return elementwise(launch, input, grad_output)[0]
