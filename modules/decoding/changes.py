"""Notice that a model is no longer what a decoder has captured."""

from typing import Any

from torch import Tensor


def snapshot(value: Any) -> Any:
    """A plan in which each tensor is the place that a graph reads, whatever it holds."""
    if isinstance(value, Tensor):
        return [value.data_ptr(), value.shape, value.stride(), value.dtype]
    if not isinstance(value, tuple):
        return value
    return getattr(value, "_make", tuple)(map(snapshot, value))


def first_change(before: Any, now: Any) -> list[str]:
    """The path to where two snapshots differ."""
    if isinstance(before, tuple) and type(now) is type(before) and len(now) == len(before):
        names = getattr(before, "_fields", range(len(before)))
        for name, one, other in zip(names, before, now, strict=True):
            if one != other:
                return [str(name), *first_change(one, other)]
    return []
