"""`exp(input) / sum(exp(input))` over `dim`."""

import torch
from torch import Tensor

from ops.shared.arguments import check_tensor
from ops.shared.layout import coalesce
from ops.shared.operators import Launch


def check(input: Tensor, dim: int = -1) -> None:
    check_tensor("input", input)
    if not isinstance(dim, int):
        raise TypeError(f"dim must be an int, not {type(dim).__name__}")
    ndim = max(input.ndim, 1)
    if not -ndim <= dim < ndim:
        raise ValueError(f"dim must be from {-ndim} to {ndim - 1}, not {dim}")


def forward(launch: Launch, input: Tensor, dim: int = -1) -> Tensor:
    output = input.new_empty(input.shape)
    if output.numel():
        rows = (torch.atleast_1d(tensor).movedim(dim, -1) for tensor in (input, output))
        launch(*coalesce(*rows, keep=1))
    return output
