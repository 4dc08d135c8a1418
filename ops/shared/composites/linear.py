"""`input @ weight.T + bias`, over the last dimension of `input`."""

from collections.abc import Callable, Sequence

from torch import Tensor

from ops.shared.contract import autocast
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.views.layout import as_rows

AUTOCAST = autocast.lower
PARTS = ("mm", "addmm")


def check(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> None:
    check_tensor("input", input)
    if input.ndim == 0:
        raise ValueError("input must have a dimension of features, but is a scalar")
    check_tensor("weight", weight, ndim=[2], like=input)
    check_shape("weight", weight, (len(weight), input.shape[-1]))
    if bias is not None:
        check_tensor("bias", bias, like=input)
        check_shape("bias", bias, weight.shape[:1])


def forward(
    parts: Sequence[Callable[..., Tensor]],
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
) -> Tensor:
    mm, addmm = parts
    rows = as_rows(input)
    output = mm(rows, weight.T) if bias is None else addmm(bias, rows, weight.T)
    return output.view(*input.shape[:-1], len(weight))
