"""`input @ weight[index] + bias`, reading only the listed neurons."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast, indices
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.machine.precision import dot_precision
from ops.shared.views.layout import nonempty

AUTOCAST = autocast.lower


def check(input: Tensor, weight: Tensor, index: Tensor, bias: Tensor | None = None) -> None:
    check_tensor("input", input, ndim=[2])
    check_tensor("weight", weight, ndim=[2], like=input)
    indices.check_index("index", index, like=input)
    check_shape("index", index, input.shape[1:])
    if bias is not None:
        check_tensor("bias", bias, like=input)
        check_shape("bias", bias, weight.shape[1:])


def forward(
    launch: Launch, input: Tensor, weight: Tensor, index: Tensor, bias: Tensor | None = None
) -> Tensor:
    indices.require_inside("index", index, len(weight))
    output = input.new_empty(input.shape[0], weight.shape[1])
    if not index.shape[0]:
        input, index = nonempty(input, 1), index.new_full((1,), -1)
    if output.numel():
        launch(input, weight, index, bias, output, dot_precision(input.dtype))
    return output
