from torch import Tensor

from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.gradients.mm import factor_gradients
from ops.shared.gradients.sum_to import sum_to

PARTS = ("mm", "addmm", "sum_to")


def backward(
    parts: Parts,
    wanted: Wanted,
    grad_output: Tensor,
    *,
    mat1: Tensor,
    mat2: Tensor,
    beta: float,
    alpha: float,
) -> Gradients:
    def multiply(left: Tensor, right: Tensor) -> Tensor:
        if alpha == 1:
            return parts.mm(left, right)
        return parts.addmm(left.new_empty(()), left, right, beta=0, alpha=alpha)

    gradients = factor_gradients(multiply, wanted, grad_output, mat1=mat1, mat2=mat2)
    if "input" in wanted:
        gradients["input"] = sum_to(parts, grad_output, wanted["input"], beta)
    return gradients
