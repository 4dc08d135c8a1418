"""Run a kernel with one given configuration, so that Helion's own search does not start.

`blocks` names the kernel's tiles in order: "MN" takes `BLOCK_M` and `BLOCK_N`. A `static` kernel,
Helion's default, compiles every size and stride in. The remaining options are `helion.Config`'s.
"""

import functools
from collections.abc import Callable, Iterator
from typing import Any

import helion
import torch
from torch import Tensor

from ops.toolkit import fits_int32


def run(kernel: Callable, /, *arguments: Any, **options: Any) -> None:
    shapes = [argument.shape for argument in arguments if isinstance(argument, Tensor)]
    # Helion generates code for the first sizes that it sees, and treats those of 1 apart.
    ones = tuple(size == 1 for shape in shapes for size in shape)
    if any(size >= 2**31 for shape in shapes for size in shape):
        options["static"] = False  # Triton drops a loop whose constant bound is that large.
    if not options.get("static", True):  # It cannot specialize a tensor that another is a view of.
        arguments = tuple(x.detach() if isinstance(x, Tensor) else x for x in arguments)
    make(kernel, fits_int32(*arguments), ones, **options)(*arguments)


@functools.cache
def make(
    kernel: Callable,
    narrow: bool,
    ones: tuple,
    blocks: str,
    precision: Any = "ieee",
    static: bool = True,
    **options: Any,
) -> Callable:
    config = {
        name: list(value) if isinstance(value, tuple) else value
        for name, value in options.items()
        if name.islower()
    }
    config["block_sizes"] = [options.get(f"BLOCK_{name}", 1) for name in blocks]
    return helion.kernel(
        kernel,
        config=helion.Config(**config),
        static_shapes=static,
        dot_precision=precision,
        fast_math=True,  # The approximate `exp` and division, which Triton has by default.
        index_dtype=torch.int32 if narrow else torch.int64,
    )


def run_product(kernel: Callable, *arguments: Any, **options: Any) -> None:
    """A static kernel cannot store a tile to a matrix of one element."""
    *_, output = (argument for argument in arguments if isinstance(argument, Tensor))
    run(kernel, *arguments, blocks="MNK", static=output.shape[-2:] != (1, 1), **options)


def run_flat(kernel: Callable, *tensors: Tensor, **config: int) -> None:
    """For a kernel with one tile over all dimensions, which become one."""
    views = [torch.atleast_1d(tensor.squeeze()) for tensor in tensors]  # Sizes of 1 spoil that.
    leading = views[0].ndim - 1
    flat = (True,) if leading else ()
    run(kernel, *views, blocks="1" * leading + "N", flatten_loops=flat, **config)


def batches(*tensors: Any) -> Iterator[tuple[Tensor, ...]]:
    """A kernel has one rank. Views of (batch, rows, columns) that between them cover `tensors`."""
    if (rank := tensors[0].ndim) <= 3:
        yield tuple(x if x is None or rank == 3 else x[None] for x in tensors)
    else:
        for place in range(len(tensors[0])):
            yield from batches(*(x if x is None else x[place] for x in tensors))
