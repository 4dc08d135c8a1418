"""Linear layers that read one input, as one layer, with no second copy of their weights."""

import weakref
from collections.abc import Sequence
from typing import NamedTuple

import torch
from torch import Tensor, UntypedStorage
from torch.utils import dlpack

from modules.decoding.plan import Linears

_stacks: weakref.WeakKeyDictionary[UntypedStorage, Tensor] = weakref.WeakKeyDictionary()
"""By the storage of their first part, so that another decoder finds them."""


class Projection(NamedTuple):
    weight: Tensor
    bias: Tensor | None


def fuse(layers: Linears) -> Projection:
    """The parameters stay the same objects, and move into the projection's memory."""
    return Projection(_stack(layers.weights), _stack(layers.biases) if layers.biases else None)


def _stack(parameters: Sequence[Tensor]) -> Tensor:
    if len(parameters) == 1:
        return parameters[0].detach()
    stacked = _stacks.get(parameters[0].untyped_storage())
    if stacked is not None and _holds(stacked, parameters):
        return stacked
    stacked = torch.cat([parameter.detach() for parameter in parameters])
    for parameter, part in zip(parameters, stacked.split(list(map(len, parameters))), strict=True):
        # Through DLPack each part gets a storage of its own. accelerate and safetensors take
        # views of one storage for tied weights, and save only the first.
        parameter.data = dlpack.from_dlpack(dlpack.to_dlpack(part))
    _stacks[parameters[0].untyped_storage()] = stacked
    # The freed blocks are too small for the next stack, and would add up to half the model.
    if stacked.is_cuda:
        torch.cuda.empty_cache()
    return stacked


def _holds(stacked: Tensor, parameters: Sequence[Tensor]) -> bool:
    sizes = list(map(len, parameters))
    return sum(sizes) == len(stacked) and all(
        one.is_contiguous() and (one.data_ptr(), one.shape) == (part.data_ptr(), part.shape)
        for one, part in zip(parameters, stacked.split(sizes), strict=True)
    )
