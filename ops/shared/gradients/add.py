from torch import Tensor

from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.gradients.sum_to import sum_to

PARTS = ("sum_to",)


def backward(parts: Parts, wanted: Wanted, grad_output: Tensor) -> Gradients:
    return {name: sum_to(parts, grad_output, shape) for name, shape in wanted.items()}
