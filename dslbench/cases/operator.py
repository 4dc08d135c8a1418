"""What a user's file declares of an operator of its own."""

import inspect
import re
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

from dslbench.results.names import BACKWARD, DTYPES, RESERVED
from ops import BASELINE

_TAKEN = (BASELINE, *RESERVED)


@dataclass(frozen=True, kw_only=True)
class Operator:
    """An operator that is checked and timed beside its PyTorch `reference`."""

    name: str
    inputs: Callable[..., Any]
    """The arguments, from a maker of random tensors and the sizes of a shape."""
    reference: Callable[..., Any]
    candidates: Mapping[str, Callable[..., Any]]
    shape: Sequence[int]
    quick: Sequence[int] = ()
    """For the CPU and `--quick`. By default `shape`, with no size above 64."""
    sweep: Sequence[Sequence[int]] = ()
    dtype: str = "float16"
    options: Mapping[str, Any] = field(default_factory=dict)
    flops: Callable[..., int] | None = None
    """Of the forward pass, from the sizes. Without it, throughput is in bytes."""
    backward: bool = True
    constant: Sequence[int] = ()
    """The places of the floating-point arguments that get no gradient."""
    stacked_roundings: bool = False
    """Whether the error may be twice that of the reference in the same dtype."""

    def __post_init__(self) -> None:
        if not re.fullmatch(r"\w+", self.name, re.ASCII) or self.name.endswith(f"_{BACKWARD}"):
            allowed = f"of letters, digits and _, and not end in _{BACKWARD}"
            raise ValueError(f"name must be {allowed}: {self.name!r}")
        if not isinstance(self.candidates, Mapping) or not self.candidates:
            raise TypeError("candidates must be a dict of at least one function by its name")
        for name in self.candidates:
            if not isinstance(name, str) or not name or name in _TAKEN:
                raise ValueError(f"a candidate needs a name other than {', '.join(_TAKEN)}")
        named = {"inputs": self.inputs, "reference": self.reference}
        for name, function in (*named.items(), *self.candidates.items()):
            if not callable(function):
                raise TypeError(f"{name} must be a function, not {type(function).__name__}")
        if self.dtype not in DTYPES:
            raise ValueError(f"dtype must be one of {DTYPES}, not {self.dtype!r}")
        for shape in (self.shape, self.quick or self.shape, *self.sweep):
            sizes = shape if isinstance(shape, Sequence) else [None]
            if len(sizes) != len(self.axes) or not all(type(n) is int and n > 0 for n in sizes):
                raise ValueError(
                    f"a shape must have a size from 1 up for each of {self.axes}, which inputs "
                    f"takes after its maker of tensors, not {shape!r}"
                )

    @property
    def axes(self) -> tuple[str, ...]:
        _, *sizes = inspect.signature(self.inputs).parameters.values()
        if any(size.kind is size.VAR_POSITIONAL for size in sizes):
            return tuple(f"size_{place}" for place in range(len(self.shape)))
        return tuple(size.name for size in sizes if size.default is size.empty)
