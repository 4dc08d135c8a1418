from collections.abc import Callable

from torch import Tensor

from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.views.relayout import column_major

PARTS = ("mm",)


def backward(
    parts: Parts, wanted: Wanted, grad_output: Tensor, *, input: Tensor, mat2: Tensor
) -> Gradients:
    return factor_gradients(parts.mm, wanted, grad_output, input=input, mat2=mat2)


def factor_gradients(
    multiply: Callable[[Tensor, Tensor], Tensor],
    wanted: Wanted,
    grad_output: Tensor,
    **factors: Tensor,
) -> Gradients:
    """Each in its factor's layout, which a transposed weight would otherwise get by a copy."""
    left, right = factors.values()
    products = (grad_output, right.mT), (left.mT, grad_output)
    return {
        name: multiply(b.mT, a.mT).mT if column_major(factor) else multiply(a, b)
        for (name, factor), (a, b) in zip(factors.items(), products, strict=True)
        if name in wanted
    }
