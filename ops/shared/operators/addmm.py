"""`beta * input + alpha * (mat1 @ mat2)`, where `input` broadcasts."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast
from ops.shared.contract.arguments import check_expands, check_number, check_shape, check_tensor
from ops.shared.machine.precision import dot_precision
from ops.shared.views.layout import nonempty

AUTOCAST = autocast.lower


def check(input: Tensor, mat1: Tensor, mat2: Tensor, beta: float = 1, alpha: float = 1) -> None:
    check_tensor("input", input)
    check_tensor("mat1", mat1, ndim=[2], like=input)
    check_tensor("mat2", mat2, ndim=[2], like=input)
    check_shape("mat2", mat2, (mat1.shape[1], mat2.shape[1]))
    check_expands("input", input, (mat1.shape[0], mat2.shape[1]))
    check_number("beta", beta)
    check_number("alpha", alpha)


def forward(
    launch: Launch, input: Tensor, mat1: Tensor, mat2: Tensor, beta: float = 1, alpha: float = 1
) -> Tensor:
    output = input.new_empty(mat1.shape[0], mat2.shape[1])
    if beta == 0:  # PyTorch then ignores `input`, even its NaNs.
        input = input.new_zeros(())
    if output.numel():
        operands = input.expand_as(output), nonempty(mat1, 1), nonempty(mat2, 0)
        launch(*operands, output, float(beta), float(alpha), dot_precision(input.dtype))
    return output
