"""What a compilation knows of a call's arguments, and what it is told at each launch."""

from collections.abc import Mapping, Sequence
from typing import Any, NamedTuple

import torch
from torch import Tensor

from ops.toolkit import fits_int32

_VECTOR_BYTES, _VECTOR_LENGTH = 16, 8


class Symbol(NamedTuple):
    """A size or a stride, of which the compiler knows only a divisor."""

    name: str
    divisor: int


class Buffer(NamedTuple):
    dtype: torch.dtype
    shape: tuple[int | Symbol, ...]
    strides: tuple[int | Symbol, ...]


class Scalar(NamedTuple):
    dtype: str


class Signature(NamedTuple):
    symbols: tuple[Symbol, ...]
    parameters: tuple[tuple[str, Any], ...]
    """Each name with its `Buffer`, its `Scalar`, or the value that is compiled in."""
    index_dtype: str
    """That of the symbols. TileLang widens an offset by itself wherever it may need 64 bits."""
    regular: bool
    """Whether no tensor has had its strides hidden for being misaligned."""


def aligned(*tensors: Tensor) -> bool:
    """Whether their rows are adjacent elements, and start at multiples of 16 bytes."""
    return all(one.stride(-1) == 1 and _on_vectors(one, one.stride()[:-1]) for one in tensors)


def specialise(
    arguments: Mapping[str, Any], patterns: Mapping[str, str], scalars: Mapping[str, str]
) -> tuple[Signature, list[int]]:
    """The signature, and the value of each of its symbols."""
    tensors = {name: one for name, one in arguments.items() if isinstance(one, Tensor)}
    names = {name: _symbolic(patterns.get(name, "..."), one.ndim) for name, one in tensors.items()}
    sizes = _size_symbols(tensors, names)
    values = dict(sizes.values())
    parameters, regular = dict(arguments), True
    for name, tensor in tensors.items():
        steps = tensor.stride()
        inner = min((s for n, s in zip(names[name], steps, strict=True) if n and s), default=None)
        # TileLang prints a warning of any stride that it knows to be zero.
        varying = [dim for dim, step in enumerate(steps) if not 0 < step <= (inner or step)]
        divisor = _VECTOR_BYTES // tensor.itemsize
        if not _on_vectors(tensor, [steps[dim] for dim in varying]):
            # TileLang takes every address as aligned. Only an unknown stride stops its wide loads.
            varying, divisor, regular = [*range(tensor.ndim)], 1, False
        strides: list[int | Symbol] = [*steps]
        for dim in varying:
            strides[dim] = symbol = Symbol(f"{name}_stride_{dim}", divisor)
            values[symbol] = steps[dim]
        shape = (sizes[n][0] if n else s for n, s in zip(names[name], tensor.shape, strict=True))
        parameters[name] = Buffer(tensor.dtype, tuple(shape), tuple(strides))
    parameters |= {
        name: Scalar(kind) for name, kind in scalars.items() if arguments[name] is not None
    }
    index_dtype = "int32" if fits_int32(*tensors.values()) else "int64"
    signature = Signature(tuple(values), tuple(parameters.items()), index_dtype, regular)
    return signature, [*values.values()]


def _on_vectors(tensor: Tensor, strides: Sequence[int]) -> bool:
    offsets = tensor.data_ptr(), *(stride * tensor.itemsize for stride in strides)
    return all(offset % _VECTOR_BYTES == 0 for offset in offsets)


def _symbolic(pattern: str, rank: int) -> list[str | None]:
    """The name of each size, or None if it is compiled in."""
    names = pattern.split()
    if "..." in names:
        at = names.index("...")
        names[at : at + 1] = ["..."] * (rank - len(names) + 1)
    if len(names) != rank:
        raise ValueError(f"a tensor of rank {rank} does not have the sizes {pattern!r}")
    return [name if name.islower() else None for name in names]


def _size_symbols(
    tensors: Mapping[str, Tensor], names: Mapping[str, Sequence[str | None]]
) -> dict[str, tuple[Symbol, int]]:
    """A divisor matters only along adjacent elements, where it allows wide loads."""
    sizes: dict[str, int] = {}
    adjacent = set()
    for argument, tensor in tensors.items():
        for name, size, stride in zip(names[argument], tensor.shape, tensor.stride(), strict=True):
            if name and sizes.setdefault(name, size) != size:
                raise ValueError(f"{name} is {sizes[name]}, but {size} in {argument}")
            if stride == 1 and size % _VECTOR_LENGTH == 0:
                adjacent.add(name)
    return {n: (Symbol(n, _VECTOR_LENGTH if n in adjacent else 1), s) for n, s in sizes.items()}
