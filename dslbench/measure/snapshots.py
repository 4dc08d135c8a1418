"""A copy of a result that is small enough to take after every timed call."""

import functools

import torch
from torch import Tensor

_MOST_ELEMENTS = 2**18


def snapshot(tensor: Tensor) -> Tensor:
    """All of a small tensor, and a fixed random choice of a large one. It waits for nothing."""
    if tensor.numel() <= _MOST_ELEMENTS:
        return tensor.detach().clone(memory_format=torch.contiguous_format).view(-1)
    return tensor.detach().take(_places(tensor.numel(), tensor.device))


def same_bits(one: Tensor, other: Tensor) -> bool:
    return torch.equal(one.view(torch.uint8), other.view(torch.uint8))


@functools.lru_cache(maxsize=16)
def _places(count: int, device: torch.device) -> Tensor:
    generator = torch.Generator(device).manual_seed(count)
    return torch.randint(count, (_MOST_ELEMENTS,), generator=generator, device=device).sort().values
