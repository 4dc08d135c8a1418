"""Programs walk a product's tiles in groups, and constant sizes let the compiler drop the masks."""

import math
from collections.abc import Callable

from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.ninetoothed.tuned.copying import copy
from ops.shared.views.relayout import realigned, worth_aligning


def in_groups(tiles, GROUP):
    """Go down `GROUP` columns of tiles at once, so that concurrent programs share operands."""
    tile, tiles.dtype = tiles.dtype, None
    groups = tiles.tile((1,) * (tiles.ndim - 2) + (-1, GROUP)).ravel()
    groups.dtype = tile
    return groups


def arrangement(*tensors, arrange_product, GROUP, **blocks):
    arranged = arrange_product(*tensors, **blocks)
    return tuple(in_groups(tiles, GROUP) if tiles.ndim else tiles for tiles in arranged)


def multiply(
    arrange_product: Callable, application: Callable, n: int, *arguments, GROUP: int, **config: int
) -> None:
    run(
        arrangement,
        application,
        *arguments,
        static=range(0, 2**31, 128),  # Each is compiled anew, which only pays if tiles divide it.
        arrange_product=arrange_product,
        GROUP=math.gcd(GROUP, math.ceil(n / config["BLOCK_N"])),
        **config,
    )


def accepts(input: Tensor, output: Tensor) -> bool:
    return input.itemsize == 2 and min(output.shape[-2:]) >= 128


def aligned(matrix: Tensor) -> bool:
    """Only such rows get pipelined loads."""
    *strides, last = matrix.stride()
    return last == 1 and math.gcd(matrix.data_ptr(), matrix.shape[-1], *strides) % 16 == 0


def operands(input: Tensor, mat2: Tensor, output: Tensor) -> tuple[Tensor, ...]:
    if not worth_aligning(input, mat2, output):
        return input, mat2
    return tuple(realigned(matrix, aligned, copy) for matrix in (input, mat2))
