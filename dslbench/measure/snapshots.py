"""A copy of a result that is small enough to take after every timed call."""

import functools

import torch
from torch import Tensor

from dslbench.measure.accuracy import InPieces, Reference

_MOST_ELEMENTS = 2**18


def snapshot(tensor: Reference) -> Tensor:
    """All of a small tensor, and a fixed random choice of a large one. It waits for nothing."""
    if isinstance(tensor, InPieces):
        return _of_pieces(tensor)
    if tensor.numel() <= _MOST_ELEMENTS:
        return tensor.detach().clone(memory_format=torch.contiguous_format).view(-1)
    return tensor.detach().take(_places(tensor.numel(), tensor.device))


def same_bits(one: Tensor, other: Tensor) -> bool:
    return torch.equal(one.view(torch.uint8), other.view(torch.uint8))


def _of_pieces(reference: InPieces) -> Tensor:
    count, pieces = reference.shape.numel(), map(reference.piece, range(reference.shape[0]))
    if count <= _MOST_ELEMENTS:
        return torch.cat([piece.flatten() for piece in pieces])
    places, size = _places(count, reference.device), reference.shape[1:].numel()
    return torch.cat([x.take(places[places // size == at] % size) for at, x in enumerate(pieces)])


@functools.lru_cache(maxsize=16)
def _places(count: int, device: torch.device) -> Tensor:
    generator = torch.Generator(device).manual_seed(count)
    return torch.randint(count, (_MOST_ELEMENTS,), generator=generator, device=device).sort().values
