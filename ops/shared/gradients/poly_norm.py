"""The kernel finds each row's scales again, since it reads the row in any case."""

import math

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.gradients import Gradients, Parts, Wanted
from ops.shared.views.layout import coalesce

PARTS = ("poly_norm_backward", "sum_to")


def backward(
    parts: Parts, wanted: Wanted, grad_output: Tensor, *, input: Tensor, weight: Tensor, eps: float
) -> Gradients:
    grad_input, by_row = parts.poly_norm_backward(input, weight, grad_output, eps)
    if wanted.keys() == {"input"}:
        return {"input": grad_input}
    grad_weight, grad_bias = parts.sum_to(by_row, [1], 1.0, like=input).split([3, 1])
    return {"input": grad_input, "weight": grad_weight, "bias": grad_bias}


def run(
    launch: Launch, input: Tensor, weight: Tensor, grad_output: Tensor, eps: float
) -> tuple[Tensor, Tensor]:
    """The second result has a column for each row: its share of the four parameters' gradients."""
    grad_input = input.new_empty(input.shape)
    by_row = input.new_empty(4, math.prod(input.shape[:-1]), dtype=torch.float32)
    if not input.numel():
        return grad_input, by_row.zero_()
    rows, grad_rows, results = coalesce(input, grad_output, grad_input, keep=1)
    launch(rows, weight, grad_rows, results, by_row.T, float(eps))
    return grad_input, by_row
