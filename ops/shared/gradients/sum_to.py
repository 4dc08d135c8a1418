"""The gradient of a broadcast: a sum over the dimensions that it expanded."""

import math
from collections.abc import Sequence

import torch
from torch import Tensor

from ops.shared import Launch
from ops.shared.gradients import Parts
from ops.shared.views.layout import coalesce

# A sum with few results has few programs, so a long one is taken in two steps.
_FEW_RESULTS, _LONG_SUM, _PIECES = 1024, 16384, 256


def sum_to(parts: Parts, grad: Tensor, shape: Sequence[int], scale: float = 1) -> Tensor:
    sizes = [1] * (grad.ndim - len(shape)) + [*shape]
    dims = [dim for dim, size in enumerate(sizes) if size != grad.shape[dim]]
    return (parts.sum_to(grad, dims, float(scale)) if dims or scale != 1 else grad).view(shape)


def run(
    launch: Launch, input: Tensor, dims: Sequence[int], scale: float, like: Tensor | None = None
) -> Tensor:
    """`scale * input.sum(dims)`, in the dtype of `like`. An empty `dims` sums nothing."""
    kept = [dim for dim in range(input.ndim) if dim not in dims]
    output = (input if like is None else like).new_empty([input.shape[dim] for dim in kept])
    if not input.numel():
        return output.zero_()
    (terms,) = coalesce(input.permute([*dims, *kept]), keep=len(kept))
    if output.numel() <= _FEW_RESULTS and terms.shape[0] >= _LONG_SUM:
        terms = terms.unflatten(0, (-1, math.gcd(terms.shape[0], _PIECES)))
    while terms.ndim > output.ndim + 1:
        partials = terms.new_empty(terms.shape[1:], dtype=torch.float32)
        _sum_first_dim(launch, terms, partials, 1.0)
        terms = partials
    _sum_first_dim(launch, terms, output, scale)
    return output


def _sum_first_dim(launch: Launch, terms: Tensor, sums: Tensor, scale: float) -> None:
    launch(*coalesce(terms.movedim(0, -1), keep=1), sums.view(-1), scale)
