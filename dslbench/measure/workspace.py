"""Memory of a call's own, between guard bands that show a write past a tensor's end."""

import copy
import os
from collections.abc import Collection, Mapping, Sequence
from typing import Any

import torch
from torch import Tensor

from dslbench.measure.accuracy import CheckError

SANITIZER_VARIABLE = "DSLBENCH_UNDER_SANITIZER"
# It keeps every alignment. compute-sanitizer would take a band for a part of its tensor.
_BAND = 0 if SANITIZER_VARIABLE in os.environ else 4096
# What is read from beside an input is NaN in every dtype, and unlike what is beside an output.
BESIDE_INPUT, BESIDE_OUTPUT = 0xFF, 0xA5
_PIECE = 2**28  # A comparison takes as many bytes again.


class Guarded:
    """A storage as large as a tensor's, with a band on either side."""

    def __init__(self, like: Tensor, pattern: int) -> None:
        size = like.untyped_storage().nbytes()
        self._whole = torch.empty(size + 2 * _BAND, dtype=torch.uint8, device=like.device)
        self._bands, self._pattern = (self._whole[:_BAND], self._whole[_BAND + size :]), pattern
        for band in self._bands:
            band.fill_(pattern)
        self.bytes = self._whole[_BAND : _BAND + size]
        self._storage = self._whole.untyped_storage()[_BAND : _BAND + size]

    def laid_out_as(self, like: Tensor) -> Tensor:
        blank = torch.empty(0, dtype=like.dtype, device=like.device)
        return blank.set_(self._storage, like.storage_offset(), like.shape, like.stride())

    def require_intact(self, name: str) -> None:
        for side, band in zip(("before the start", "past the end"), self._bands, strict=True):
            if (band != self._pattern).any():
                raise CheckError(f"it writes {side} of {name}")


class Workspace:
    """Copies of a call's arguments, with their strides and their aliases."""

    def __init__(self, args: Sequence[Any], kwargs: Mapping[str, Any]) -> None:
        named = (*enumerate(args), *kwargs.items())
        self._originals = {name: value for name, value in named if isinstance(value, Tensor)}
        self._storages: dict[int, Guarded] = {}
        copies = {id(tensor): self._copy(tensor) for tensor in self._originals.values()}
        self._copies = {name: copies[id(tensor)] for name, tensor in self._originals.items()}
        self._layouts = {name: _layout(tensor) for name, tensor in self._copies.items()}
        self.args, self.kwargs = copy.deepcopy((args, kwargs), copies)

    def _copy(self, tensor: Tensor) -> Tensor:
        if (address := tensor.untyped_storage().data_ptr()) not in self._storages:
            self._storages[address] = Guarded(tensor, BESIDE_INPUT)
            self._storages[address].bytes.copy_(bytes_of(tensor))
        return self._storages[address].laid_out_as(tensor).requires_grad_(tensor.requires_grad)

    def load(self, values: Mapping[int, Tensor]) -> None:
        """New values in the same memory. `data` keeps that from the tensors' version counters."""
        for place, tensor in values.items():
            self.args[place].data.copy_(tensor)

    def holds(self, tensor: Tensor) -> bool:
        address = tensor.untyped_storage().data_ptr()
        return any(address == one.untyped_storage().data_ptr() for one in self._copies.values())

    def require_unchanged(self, written: Collection[int]) -> None:
        for name, original in self._originals.items():
            guarded = self._storages[original.untyped_storage().data_ptr()]
            guarded.require_intact(f"argument {name}")
            if _layout(self._copies[name]) != self._layouts[name]:
                raise CheckError(f"it changes the sizes, strides or storage of argument {name}")
            pieces = (whole.split(_PIECE) for whole in (guarded.bytes, bytes_of(original)))
            if name not in written and not all(map(torch.equal, *pieces)):
                raise CheckError(f"argument {name} was overwritten")


def bytes_of(tensor: Tensor) -> Tensor:
    """The whole storage, so that a write between a sliced tensor's elements shows too."""
    return tensor.new_empty(0, dtype=torch.uint8).set_(tensor.untyped_storage())


def _layout(tensor: Tensor) -> tuple[Any, ...]:
    return tensor.shape, tensor.stride(), tensor.dtype, tensor.data_ptr(), tensor.requires_grad
