"""`weight * input / sqrt(mean(input ** 2) + eps)` over the last dimension."""

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import check_number, check_shape, check_tensor
from ops.shared.views.layout import coalesce

DEFAULT_EPS = torch.finfo(torch.float32).eps


def check(input: Tensor, weight: Tensor | None = None, eps: float | None = None) -> None:
    check_tensor("input", input)
    if input.ndim == 0:
        raise ValueError("input must have a dimension to normalise, but is a scalar")
    if weight is not None:
        check_tensor("weight", weight, like=input)
        check_shape("weight", weight, input.shape[-1:])
    if eps is not None:
        check_number("eps", eps)


def forward(
    launch: Launch, input: Tensor, weight: Tensor | None = None, eps: float | None = None
) -> Tensor:
    output = input.new_empty(input.shape)
    if output.numel():
        rows, results = coalesce(input, output, keep=1)
        launch(rows, weight, results, DEFAULT_EPS if eps is None else float(eps))
    return output
