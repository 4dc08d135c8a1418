"""The kernel finds each row's scale again, since it reads the row in any case."""

from collections.abc import Mapping

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.operators.rms_norm import scalars
from ops.shared.views.layout import coalesce

PARTS = ("rms_norm_backward",)


def backward(
    parts: Parts,
    wanted: Wanted,
    grad_output: Tensor,
    *,
    input: Tensor,
    weight: Tensor | None,
    eps: float | None,
    unit_offset: bool,
) -> Gradients:
    gradients = parts.rms_norm_backward(
        input, weight, grad_output, None, eps, unit_offset, "weight" in wanted
    )
    return dict(zip(("input", "weight"), gradients, strict=True))


def run(
    launch: Launch,
    input: Tensor,
    weight: Tensor | None,
    grad_output: Tensor,
    addend: Tensor | None,
    eps: float | None,
    unit_offset: bool,
    weight_learns: bool,
) -> tuple[Tensor, Tensor]:
    """`addend` is added to the input's gradient. The weight's is empty unless it learns."""
    grad_input = input.new_empty(input.shape)
    grad_weight = input.new_empty(input.shape[-1] if weight_learns else 0)
    if not input.numel():
        return grad_input, grad_weight.zero_()
    addends = [] if addend is None else [addend]
    rows, grad_rows, results, *addends = coalesce(input, grad_output, grad_input, *addends, keep=1)
    launch(
        rows,
        weight,
        grad_rows,
        addends[0] if addends else None,
        results,
        grad_weight if weight_learns else None,
        *scalars(eps, unit_offset),
    )
    return grad_input, grad_weight


def empty_partials(input: Tensor, config: Mapping[str, int]) -> Tensor:
    """A row for each program, for its share of the weight's gradient."""
    programs = -(-input.shape[:-1].numel() // (config["BLOCK_M"] * config.get("STEPS", 1)))
    return input.new_empty(programs, input.shape[-1], dtype=torch.float32)
