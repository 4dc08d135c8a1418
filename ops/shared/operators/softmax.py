"""`exp(input) / sum(exp(input))` over `dim`."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast
from ops.shared.contract.arguments import check_tensor
from ops.shared.views.layout import rows_along

AUTOCAST = autocast.float32_on_gpu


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
        launch(*rows_along(dim, input, output))
    return output
