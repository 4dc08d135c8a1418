"""Argument checks whose errors name the argument."""

from collections.abc import Collection, Sequence
from numbers import Real

import torch
from torch import Tensor

Pair = int | tuple[int, ...] | list[int]

DTYPES = (torch.float16, torch.bfloat16, torch.float32)
MAX_HEAD_SIZE = 256
_LARGEST_FLOAT32 = torch.finfo(torch.float32).max


def check_tensor(
    name: str,
    tensor: object,
    *,
    ndim: Collection[int] | None = None,
    like: Tensor | None = None,
    also: Collection[torch.dtype] = (),
    dtypes: Collection[torch.dtype] = (),
) -> None:
    """Require a dense tensor on the device of `like`, with its dtype or one of `also`.

    `dtypes` replaces those.
    """
    if not isinstance(tensor, Tensor):
        raise TypeError(f"{name} must be a tensor, not {type(tensor).__name__}")
    if tensor.layout != torch.strided:
        raise TypeError(f"{name} must be dense, not {tensor.layout}")
    dtypes = dtypes or (DTYPES if like is None else (like.dtype, *also))
    if tensor.dtype not in dtypes:
        raise TypeError(f"{name} must be {_either(dtypes)}, not {tensor.dtype}")
    if like is not None and tensor.device != like.device:
        raise ValueError(f"{name} must be on {like.device} like the others, not {tensor.device}")
    if ndim is not None and tensor.ndim not in ndim:
        raise ValueError(
            f"{name} must have {_either(ndim)} dimensions, not shape {tuple(tensor.shape)}"
        )


def check_shape(name: str, tensor: Tensor, shape: Sequence[int]) -> None:
    if tensor.shape != tuple(shape):
        raise ValueError(f"{name} must have shape {tuple(shape)}, not {tuple(tensor.shape)}")


def check_expands(name: str, tensor: Tensor, shape: Sequence[int]) -> None:
    """Require that `tensor.expand(shape)` works."""
    sizes = zip(reversed(tensor.shape), reversed(shape), strict=False)
    if tensor.ndim > len(shape) or any(size not in (1, wanted) for size, wanted in sizes):
        raise ValueError(
            f"{name} of shape {tuple(tensor.shape)} does not broadcast to {tuple(shape)}"
        )


def check_broadcasts(name: str, tensor: Tensor, other: Tensor) -> None:
    """Require that the two tensors broadcast against each other."""
    sizes = zip(reversed(tensor.shape), reversed(other.shape), strict=False)
    if any(left != right and 1 not in (left, right) for left, right in sizes):
        raise ValueError(
            f"{name} of shape {tuple(tensor.shape)} does not broadcast with {tuple(other.shape)}"
        )


def check_number(name: str, value: object) -> None:
    if not isinstance(value, (int, float, Real)):
        raise TypeError(f"{name} must be a number, not {type(value).__name__}")


def check_cap(name: str, value: float | None) -> None:
    if value is not None:
        check_number(name, value)
        if not 0 < value <= _LARGEST_FLOAT32:
            raise ValueError(f"{name} must be positive and finite, not {value}")


def check_count(name: str, value: object) -> None:
    if type(value) is not int:
        raise TypeError(f"{name} must be an int, not {type(value).__name__}")
    if value < 1:
        raise ValueError(f"{name} must be at least 1, not {value}")


def check_flag(name: str, value: object) -> None:
    if not isinstance(value, bool):
        raise TypeError(f"{name} must be a bool, not {type(value).__name__}")


def as_pair(name: str, value: Pair | str, minimum: int) -> tuple[int, int]:
    values = list(value) if isinstance(value, (tuple, list)) else [value]
    integers = [item for item in values if isinstance(item, int)]
    if len(values) not in (1, 2) or len(integers) != len(values):
        raise TypeError(f"{name} must be an int or a pair of ints, not {value!r}")
    if min(integers) < minimum:
        raise ValueError(f"{name} must be at least {minimum}, not {value!r}")
    return integers[0], integers[-1]


def _either(choices: Collection[object]) -> str:
    return " or ".join(dict.fromkeys(map(str, choices)))


def check_head_size(name: str, tensor: Tensor) -> None:
    if tensor.shape[3] > MAX_HEAD_SIZE:
        raise ValueError(f"{name} has head size {tensor.shape[3]}, above {MAX_HEAD_SIZE}")
