from torch import Tensor

from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.gradients.mm import factor_gradients

PARTS = ("bmm",)


def backward(
    parts: Parts, wanted: Wanted, grad_output: Tensor, *, input: Tensor, mat2: Tensor
) -> Gradients:
    return factor_gradients(parts.bmm, wanted, grad_output, input=input, mat2=mat2)
