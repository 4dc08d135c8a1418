"""Both terms get the gradient of their sum: what comes through the norm, and what goes past it."""

from torch import Tensor

from ops.shared.gradients import Gradients, Parts, Wanted

PARTS = ("rms_norm_backward",)
OUTPUTS = ("output", "total")


def backward(
    parts: Parts,
    wanted: Wanted,
    grad_output: Tensor | None,
    grad_total: Tensor | None,
    *,
    total: Tensor,
    weight: Tensor | None,
    eps: float | None,
    unit_offset: bool,
) -> Gradients:
    grad_weight = None
    if grad_output is not None:
        grad_total, grad_weight = parts.rms_norm_backward(
            total, weight, grad_output, grad_total, eps, unit_offset, "weight" in wanted
        )
    return {"input": grad_total, "residual": grad_total, "weight": grad_weight}
