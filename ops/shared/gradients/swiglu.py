from torch import Tensor

from ops.shared import Launch
from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.gradients.sum_to import sum_to
from ops.shared.operators.swiglu import scalars
from ops.shared.views.layout import elementwise

PARTS = ("swiglu_backward", "sum_to")


def backward(
    parts: Parts, wanted: Wanted, grad_output: Tensor, *, a: Tensor, b: Tensor, activation: str
) -> Gradients:
    expanded = dict(zip("ab", parts.swiglu_backward(a, b, grad_output, activation), strict=True))
    return {name: sum_to(parts, expanded[name], shape) for name, shape in wanted.items()}


def run(
    launch: Launch, a: Tensor, b: Tensor, grad_output: Tensor, activation: str
) -> tuple[Tensor, ...]:
    return elementwise(launch, a, b, grad_output, count=2, scalars=scalars(activation))
