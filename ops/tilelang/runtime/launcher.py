"""Call a kernel's host function, which computes its grid and its tensor maps, and starts it.

A plan has only addresses, so the function gets DLPack's descriptions, and not PyTorch's tensors.
"""

import ctypes
import functools
import operator
import struct
import threading
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import torch
import tvm_ffi

from ops.tilelang.runtime.signature import Buffer, Scalar, Signature

_CUDA = 2
_TYPE_CODES = {torch.uint8: 1, torch.bfloat16: 4, torch.bool: 6}


class _Description:
    """Sizes and strides, and then the `DLTensor` that points at them."""

    def __init__(self, buffer: Buffer, gpu: int) -> None:
        rank, dtype = len(buffer.shape), buffer.dtype
        changing, fixed = struct.Struct(f"={2 * rank}qQ"), struct.Struct("=iiiBBHQQQ")
        self._room = room = ctypes.create_string_buffer(changing.size + fixed.size)
        sizes, strides, tensor = (ctypes.addressof(room) + 8 * rank * part for part in range(3))
        kind = _TYPE_CODES.get(dtype, 2 * dtype.is_floating_point), 8 * dtype.itemsize, 1
        fixed.pack_into(room, changing.size, _CUDA, gpu, rank, *kind, sizes, strides, 0)
        self.fill = functools.partial(changing.pack_into, room, 0)
        self.handle = ctypes.c_void_p(tensor)


@functools.cache
def _load(library: Path) -> Any:
    return tvm_ffi.load_module(str(library)).main


@functools.cache
class Launcher(threading.local):
    """Each thread has its own descriptions, which are read only during a launch."""

    def __init__(self, library: Path, signature: Signature, gpu: int) -> None:
        self._function, self._device = _load(library), tvm_ffi.device("cuda", gpu)
        self._divisors = [symbol.divisor for symbol in signature.symbols]
        self._tensors = [
            _Description(kind, gpu) if isinstance(kind, Buffer) else None
            for _, kind in signature.parameters
            if isinstance(kind, Buffer | Scalar)
        ]

    def start(self, stream: int, symbols: Sequence[int], *arguments: Any) -> None:
        """A tensor is given as its sizes, its strides and its address."""
        values: list[Any] = [*map(operator.floordiv, symbols, self._divisors)]
        for tensor, argument in zip(self._tensors, arguments, strict=True):
            if tensor:
                tensor.fill(*argument)
            values.append(tensor.handle if tensor else argument)
        with tvm_ffi.use_raw_stream(self._device, stream):
            self._function(*values)
