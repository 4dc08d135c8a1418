"""The product of (M, K) and (K, N)."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.machine.precision import dot_precision
from ops.shared.views.layout import nonempty

AUTOCAST = autocast.lower


def check(input: Tensor, mat2: Tensor) -> None:
    check_tensor("input", input, ndim=[2])
    check_tensor("mat2", mat2, ndim=[2], like=input)
    check_shape("mat2", mat2, (input.shape[1], mat2.shape[1]))


def forward(launch: Launch, input: Tensor, mat2: Tensor) -> Tensor:
    output = input.new_empty(*input.shape[:-1], mat2.shape[-1])
    if output.numel():
        launch(nonempty(input, -1), nonempty(mat2, -2), output, dot_precision(input.dtype))
    return output
