"""Programs walk the tiles in groups, and constant sizes let the compiler drop the masks."""

import math

from torch import Tensor

from ops.ninetoothed.kernels import mm
from ops.ninetoothed.kernels.making import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def grouped(tiles, GROUP_M):
    """Reorder the programs, so that those which run together share their operands' tiles."""
    tile, tiles.dtype = tiles.dtype, None
    groups = tiles.tile((1,) * (tiles.ndim - 2) + (math.gcd(GROUP_M, tiles.shape[-2]), 1)).ravel()
    groups.dtype = tile
    return groups


def in_groups(arrangement):
    def arrange(*tensors, GROUP_M, **blocks):
        return tuple(
            grouped(tiles, GROUP_M) if tiles.ndim else tiles
            for tiles in arrangement(*tensors, **blocks)
        )

    return arrange


arrangement = in_groups(mm.arrangement)


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    # Each shape is compiled anew, which only pays where the tiles divide it.
    return input.itemsize == 2 and math.gcd(*input.shape[-2:], mat2.shape[-1]) % 128 == 0


@autotune(spaces.GROUPED_MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    run(arrangement, mm.application, input, mat2, output, precision, static=True, **config)
