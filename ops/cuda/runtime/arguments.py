"""Python's values as a kernel's parameters and as its template's arguments."""

import math
import struct
from collections.abc import Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

TENSOR_MAP = "128s"
TYPES = {
    torch.float16: "half",
    torch.bfloat16: "nv_bfloat16",
    torch.float32: "float",
    torch.bool: "bool",
    torch.uint8: "unsigned char",
    torch.int8: "signed char",
    torch.int16: "short",
    torch.int32: "int",
    torch.int64: "long",
}


class Windows(NamedTuple):
    """Where the corners of a sliding window lie in (N, H, W, C) images, for H and then for W."""

    lower: tuple[int, ...]
    """The first corner."""
    upper: tuple[int, ...]
    """The last that fits, counted from the last pixel."""
    steps: tuple[int, ...]

    @property
    def possible(self) -> bool:
        return max(self.steps) <= 8 and all(abs(end) < 128 for end in self.lower + self.upper)


class TensorMap:
    """What the copy engine needs to move blocks of `tensor`, of the shape `box`.

    Both are in PyTorch's order, so a kernel's coordinates are in the reverse one. Elements outside
    load as zeros and are not stored. `swizzle` is in bytes: 0, 32, 64 or 128. With `windows`,
    a box of (1, 1, count, channels) holds one tap of `count` consecutive windows.
    """

    def __init__(
        self, tensor: Tensor, box: Sequence[int], swizzle: int = 0, windows: Windows | None = None
    ) -> None:
        if not self.describes(tensor):
            layout = f"{tuple(tensor.shape)} with strides {tensor.stride()}"
            raise ValueError(f"no tensor map describes {layout} at {tensor.data_ptr():#x}")
        row = box[-1] * tensor.itemsize
        fits = len(box) == tensor.ndim and all(0 < size <= 256 for size in box)
        if not fits or row % 16 or swizzle not in (0, 32, 64, 128) or 0 < swizzle < row:
            raise ValueError(f"no tensor map has a box of {box} and a swizzle of {swizzle}")
        self.base, self.shape, self.strides = tensor, tuple(tensor.shape), _byte_strides(tensor)
        self.dtype, self.box, self.swizzle = tensor.dtype, tuple(box), swizzle
        self.windows = windows

    @staticmethod
    def describes(tensor: Tensor) -> bool:
        return (
            1 <= tensor.ndim <= 5
            and (tensor.stride(-1) == 1 or tensor.shape[-1] == 1)
            and tensor.data_ptr() % 16 == 0
            and all(0 < size < 2**31 for size in tensor.shape)
            and all(0 < stride < 2**40 and stride % 16 == 0 for stride in _byte_strides(tensor))
        )


def _byte_strides(tensor: Tensor) -> tuple[int, ...]:
    """Of all dimensions but the last. One of size 1 may have any stride, so it gets a valid one."""
    steps = zip(tensor.shape[:-1], tensor.stride()[:-1], strict=True)
    return tuple(stride * tensor.itemsize if size > 1 else 16 for size, stride in steps)


def cdiv(count: int, size: int) -> int:
    return -(-count // size)


def vector_width(*tensors: Tensor | None) -> int:
    """How many adjacent elements of the last dimension, 16 bytes at most, all can move at once."""
    present = [tensor for tensor in tensors if tensor is not None]
    width = 16 // min(tensor.itemsize for tensor in present)
    for tensor in present:
        if tensor.stride(-1) != 1:
            return 1
        steps = zip(tensor.shape[:-1], tensor.stride()[:-1], strict=True)
        width = math.gcd(width, tensor.shape[-1], *(stride for size, stride in steps if size > 1))
        if offset := tensor.data_ptr() % 16:
            width = math.gcd(width, offset // tensor.itemsize)
    return width


def spelled(value: object) -> str:
    """A template's argument. A string is C++ already."""
    if isinstance(value, torch.dtype):
        return TYPES[value]
    return str(value).lower() if isinstance(value, bool) else str(value)


def flattened(name: str, parameters: Sequence[str], arguments: Sequence[Any]) -> list[Any]:
    """An entry for each field of `parameters`. A tensor stands for its address."""
    if len(parameters) != len(arguments):
        raise TypeError(f"{name} takes {len(parameters)} arguments, not {len(arguments)}")
    fields: list[Any] = []
    for place, (kind, value) in enumerate(zip(parameters, arguments, strict=True)):
        if value is None:
            fields += [b""] if kind == TENSOR_MAP else [0] * int(kind[:-1] or 1)
        elif isinstance(value, Tensor) and kind == f"{1 + 2 * value.ndim}q":
            fields += value, *value.shape, *value.stride()
        elif isinstance(value, tuple) and kind == f"{len(value)}q":
            fields += value
        elif _is_one_field(kind, value):
            fields.append(value)
        else:
            given = f"a tensor of rank {value.ndim}" if isinstance(value, Tensor) else repr(value)
            size = struct.calcsize(kind)
            raise TypeError(f"parameter {place} of {name}, of {size} bytes, cannot hold {given}")
    return fields


def _is_one_field(kind: str, value: object) -> bool:
    if isinstance(value, int):
        return kind in ("?", "q", "f", "d") or (kind == "i" and -(2**31) <= value < 2**31)
    if isinstance(value, float):
        return kind in ("f", "d")
    return isinstance(value, TensorMap if kind == TENSOR_MAP else Tensor if kind == "q" else ())
