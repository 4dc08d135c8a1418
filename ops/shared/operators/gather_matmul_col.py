"""`activation(input @ weight[index].T + bias[index])`, reading only the listed neurons."""

from torch import Tensor

from ops.shared import autocast, indices
from ops.shared.arguments import check_shape, check_tensor
from ops.shared.layout import nonempty
from ops.shared.operators import Launch
from ops.shared.precision import dot_precision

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
