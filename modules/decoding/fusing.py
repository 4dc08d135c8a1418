"""Linear layers that read one input, as one layer, with no second copy of their weights."""

import itertools
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, nn


class Projection(NamedTuple):
    weight: Tensor
    bias: Tensor | None


def fuse(*layers: nn.Linear) -> Projection:
    """Each layer's parameters stay the same objects, and become views of the projection's."""
    biases = [layer.bias for layer in layers if layer.bias is not None]
    if 0 < len(biases) < len(layers):
        raise ValueError("layers that share an input must all have a bias, or none of them")
    return Projection(
        _stack([layer.weight for layer in layers]), _stack(biases) if biases else None
    )


def _stack(parameters: Sequence[Tensor]) -> Tensor:
    first, sizes = parameters[0].detach(), list(map(len, parameters))
    if first.is_contiguous() and all(itertools.starmap(_follows, itertools.pairwise(parameters))):
        return first.as_strided((sum(sizes), *first.shape[1:]), first.stride())
    del first
    stacked = torch.cat([parameter.detach() for parameter in parameters])
    for parameter, part in zip(parameters, stacked.split(sizes), strict=True):
        parameter.data = part
    # The freed blocks are too small for the next stack, and would add up to half the model.
    if stacked.is_cuda:
        torch.cuda.empty_cache()
    return stacked


def _follows(before: Tensor, after: Tensor) -> bool:
    return (
        after.is_contiguous()
        and after.untyped_storage().data_ptr() == before.untyped_storage().data_ptr()
        and after.data_ptr() == before.data_ptr() + before.nbytes
    )
