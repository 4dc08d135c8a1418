"""`weight * input / sqrt(mean(input ** 2) + eps)` over the last dimension.

With `unit_offset` the gain is `1 + weight`, added up in float32.
"""

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import check_flag, check_number, check_shape, check_tensor
from ops.shared.views.layout import coalesce

DEFAULT_EPS = torch.finfo(torch.float32).eps
OPTIONS = ("unit_offset",)


def check(
    input: Tensor,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    unit_offset: bool = False,
) -> None:
    check_tensor("input", input)
    if input.ndim == 0:
        raise ValueError("input must have a dimension to normalise, but is a scalar")
    if weight is not None:
        check_tensor("weight", weight, like=input)
        check_shape("weight", weight, input.shape[-1:])
    if eps is not None:
        check_number("eps", eps)
    if unit_offset is not False:
        check_flag("unit_offset", unit_offset)
        if weight is None:
            raise ValueError("unit_offset needs a weight")


def forward(
    launch: Launch,
    input: Tensor,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    unit_offset: bool = False,
) -> Tensor:
    output = input.new_empty(input.shape)
    if output.numel():
        rows, results = coalesce(input, output, keep=1)
        launch(rows, weight, results, *scalars(eps, unit_offset))
    return output


def scalars(eps: float | None, unit_offset: bool) -> tuple[float, ...]:
    """The last arguments of a norm's launch."""
    epsilon = DEFAULT_EPS if eps is None else float(eps)
    return (epsilon, True) if unit_offset else (epsilon,)
