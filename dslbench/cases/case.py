"""An operator's benchmark case."""

import itertools
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any

import torch
from torch import Tensor

from dslbench.results.names import FORWARD, PAPER, row_name

Random = Callable[..., Tensor]
Shape = tuple[int, ...]


@dataclass(frozen=True)
class Case:
    operator: str
    arguments: Callable[..., tuple[Any, ...]]
    """The operator's arguments, from a maker of random tensors and the sizes of a shape."""
    axes: str
    """The names of a shape's sizes, between spaces."""
    flops: Callable[..., int]
    """From the sizes of a shape."""
    full: Shape
    quick: Shape
    sweep: tuple[Shape, ...] = ()
    """By default, `full` with its first size from a quarter to twice as large."""
    direction: str = FORWARD
    constant: tuple[int, ...] = ()
    """The places of the floating-point arguments that get no gradient."""
    size: str = PAPER
    """The set of sizes that `full` belongs to. Every operator has a case at the paper sizes."""
    call: str = ""
    """Whose call it is, in a set of sizes that has several cases of one operator."""
    options: Mapping[str, Any] = field(default_factory=dict)
    """The operator's keyword arguments."""
    dtype: str = "float16"
    core: bool = True
    """Whether it is one of the ten tasks of the headline geometric mean."""
    stacked_roundings: tuple[torch.dtype, ...] = ()
    """The dtypes in which the error may be twice PyTorch's."""
    touched: Callable[..., int] | None = None
    """The elements read or written, from the sizes of a shape, where that is not all of them."""
    sparse: bool = False
    """If not, the backends must also pass `allclose` against each other in float16."""
    dense_counterpart: Callable[..., Tensor] | None = None
    """The PyTorch call that a sparse operator is to beat, on the same inputs."""
    flash: bool = False
    """Whether FlashAttention-2 is timed beside it."""
    for_pytorch: Callable[[tuple[Any, ...]], tuple[Any, ...]] = tuple
    """The same inputs in the form that suits the PyTorch backend best."""
    reference: Callable[..., Any] | None = None
    """Of an operator that no backend has. Its `candidates` then stand in for the backends."""
    candidates: Mapping[str, Callable[..., Any]] = field(default_factory=dict)

    @property
    def name(self) -> str:
        return row_name(self.operator, self.direction)

    def sweep_shapes(self, quick: bool) -> tuple[Shape, ...]:
        first, *rest = self.quick if quick else self.full
        factors = (0.5, 1) if quick else (0.25, 0.5, 1, 2)
        scaled = dict.fromkeys((max(round(first * factor), 1), *rest) for factor in factors)
        return self.sweep if self.sweep and not quick else tuple(scaled)

    def inputs(self, shape: Shape, dtype: torch.dtype, device: str, seed: int = 0) -> tuple:
        return self.arguments(random_maker(dtype, device, seed), *shape)

    def task(self, shape: tuple[int, ...]) -> str:
        """A name such as `mm((4096, 4096), (4096, 4096))`."""
        inputs = self.arguments(lambda *size: torch.zeros(()).expand(size), *shape)
        shapes = (str(tuple(input.shape)) for input in inputs if isinstance(input, Tensor))
        return f"{self.name}({', '.join(shapes)})" + f" of {self.call}" * bool(self.call)

    def moved_bytes(self, shape: Shape, itemsize: int, inputs: Iterable, outputs: Iterable) -> int:
        """Each input read once, and each output written once, in the case's dtype."""
        if self.touched:
            return self.touched(*shape) * itemsize
        read = sum(input.nbytes for input in inputs if isinstance(input, Tensor))
        return read + sum(output.numel() for output in outputs) * itemsize


def random_maker(dtype: torch.dtype, device: str, seed: int) -> Random:
    generator = torch.Generator(device).manual_seed(seed)
    return lambda *size: torch.randn(size, generator=generator, dtype=dtype, device=device)


def grid(*axes: tuple[int, ...]) -> tuple[Shape, ...]:
    return tuple(itertools.product(*axes))
