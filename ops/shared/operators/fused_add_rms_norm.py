"""`(rms_norm(total, weight, eps), total)` for `total = input + residual`."""

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.operators import rms_norm
from ops.shared.views.layout import coalesce

OPTIONS = rms_norm.OPTIONS


def check(
    input: Tensor,
    residual: Tensor,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    unit_offset: bool = False,
) -> None:
    rms_norm.check(input, weight, eps, unit_offset=unit_offset)
    check_tensor("residual", residual, like=input)
    check_shape("residual", residual, input.shape)


def forward(
    launch: Launch,
    input: Tensor,
    residual: Tensor,
    weight: Tensor | None = None,
    eps: float | None = None,
    *,
    unit_offset: bool = False,
) -> tuple[Tensor, Tensor]:
    output, total = input.new_empty(input.shape), input.new_empty(input.shape)
    if output.numel():
        rows, residuals, *results = coalesce(input, residual, output, total, keep=1)
        launch(rows, residuals, weight, *results, *rms_norm.scalars(eps, unit_offset))
    return output, total
