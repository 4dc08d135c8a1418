"""`activation(input @ weight[index].T + bias[index])`, reading only the listed neurons."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast, indices
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.machine.precision import dot_precision
from ops.shared.views.layout import nonempty

AUTOCAST = autocast.lower
ACTIVATIONS = (None, "relu", "gelu", "silu")


def check(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
) -> None:
    check_tensor("input", input, ndim=[2])
    check_tensor("weight", weight, ndim=[2], like=input)
    check_shape("weight", weight, (weight.shape[0], input.shape[1]))
    indices.check_index("index", index, like=input)
    if bias is not None:
        check_tensor("bias", bias, like=input)
        check_shape("bias", bias, weight.shape[:1])
    if activation not in ACTIVATIONS:
        raise ValueError(f"activation must be one of {ACTIVATIONS}, not {activation!r}")


def forward(
    launch: Launch,
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None = None,
    activation: str | None = None,
) -> Tensor:
    indices.require_inside("index", index, len(weight))
    output = input.new_empty(input.shape[0], index.shape[0])
    if output.numel():
        operands = nonempty(input, 1), nonempty(weight, 1), index, bias
        launch(*operands, output, activation, dot_precision(input.dtype))
    return output
