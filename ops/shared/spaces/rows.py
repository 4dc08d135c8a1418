"""Tables for the kernels that work on elements or on rows."""

import math

import torch
from torch import Tensor

from ops.shared.contract.arguments import MAX_HEAD_SIZE
from ops.shared.spaces.notation import MN, table
from ops.shared.tuning import Sizes, Space
from ops.shared.tuning.cache import Config


def _elementwise(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    blocks = (1024, 4), (2048, 4), (4096, 8), (512, 4)
    return table("BLOCK_N", *((block, warps, 1) for block, warps in blocks))


ELEMENTWISE = Space(
    sizes=lambda input, *_: {"N": input.numel()},
    candidates=_elementwise,
    interpreted=table("BLOCK_N", (2**18, 4, 1))[0],
)

# A thread with few outputs keeps a warp's strided loads within few cache lines.
_POOLS = table("BLOCK_N", (512, 4, 1), (256, 4, 1), (512, 8, 1), (128, 4, 1), (1024, 8, 1))
POOLING = Space(ELEMENTWISE.sizes, lambda sizes, dtype: _POOLS, ELEMENTWISE.interpreted)
MOST_UNROLLED_TAPS = 25


def row_sizes(input: Tensor, *_: object) -> Sizes:
    return {"M": math.prod(input.shape[:-1]), "N": input.shape[-1]}


def _row_tiles(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    tiles = (4096, 8), (4096, 4), (2048, 4), (8192, 8), (1024, 4), (16384, 16)
    return table(MN, *((_rows_in(tile, sizes), tile, warps, 1) for tile, warps in tiles))


def _rows_in(tile: int, sizes: Sizes) -> int:
    return max(tile // max(sizes["N"], Space.smallest_block), 1)


def _whole_rows(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    return [config | {"BLOCK_N": LONGEST_WHOLE_ROW} for config in _row_tiles(sizes, dtype)]


LONGEST_WHOLE_ROW = 16384
ROWS = Space(row_sizes, _row_tiles, interpreted=table(MN, (256, 2048, 4, 1))[0])
WHOLE_ROWS = Space(row_sizes, _whole_rows, table(MN, (64, LONGEST_WHOLE_ROW, 4, 1))[0])
# Four powers of a tile must stay within Triton's largest block.
POWERS = Space(row_sizes, _row_tiles, ROWS.interpreted | {"BLOCK_M": 64})
WHOLE_POWERS = Space(row_sizes, _whole_rows, WHOLE_ROWS.interpreted | {"BLOCK_M": 16})


def has_few_long_rows(input: Tensor) -> bool:
    """Too long for one block, and too few for a program each to fill the GPU."""
    return input.ndim == 2 and len(input) <= 256 and LONGEST_WHOLE_ROW < input.shape[1] <= 2**22


_ROW_PARTS = table("BLOCK_N", (4096, 8, 1), (2048, 4, 1))
SHARED_ROWS = Space(row_sizes, lambda sizes, dtype: _ROW_PARTS, _ROW_PARTS[0])


def _bands(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    """A program takes `STEPS` tiles of rows, so that there are few programs' sums to add up."""
    configs = []
    for tile, per_thread, programs, stages in _BANDS:
        rows = _rows_in(tile, sizes)
        warps = min(max(tile, sizes["N"]) // (32 * per_thread), 32)
        steps = max(sizes["M"] // (rows * programs), 1)
        configs += table(f"{MN} STEPS", (rows, LONGEST_WHOLE_ROW, steps, warps, stages))
    return configs


# The elements of a tile and of a thread, the number of programs, and the stages.
_BANDS = (
    (4096, 16, 256, 3),
    (8192, 16, 128, 3),
    (4096, 16, 256, 1),
    (4096, 32, 256, 3),
    (2048, 16, 512, 1),
    (4096, 8, 128, 4),
    (2048, 16, 512, 3),
    (8192, 32, 128, 4),
)
BANDS = Space(row_sizes, _bands, table(f"{MN} STEPS", (32, LONGEST_WHOLE_ROW, 4, 4, 1))[0])
_TALL_TILES = table(MN, (4, 2048, 8, 1), (4, 4096, 16, 1), (8, 2048, 8, 1), (4, 1024, 4, 1))
TALL_ROWS = Space(row_sizes, lambda sizes, dtype: _TALL_TILES, ROWS.interpreted)


def _sums(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if sizes["STRIDED"] > 1 and 1 < sizes["N"] <= 16:  # Each thread holds whole sums.
        tiles = [(1024, 16, 4, 1), (2048, 16, 8, 1), (512, 16, 2, 1), (128, 16, 4, 1)]
    elif sizes["STRIDED"] > 1:
        tiles = [(32, 256, 8, 1), (16, 512, 8, 1), (32, 128, 4, 1), (32, 1024, 16, 1)]
        tiles += [(32, 128, 4, 8), (64, 64, 4, 4)] * (sizes["N"] >= 256)
    else:
        tiles = [(1, 8192, 16, 1), (1, 4096, 8, 1), (1, 1024, 4, 1), (1, 16384, 32, 1)]
    return table(MN, *((max(m, 2048 // sizes["N"]), *rest) for m, *rest in tiles))


SUMS = Space(
    lambda input, *_: row_sizes(input) | {"STRIDED": 1 + (input.stride(-1) != 1)},
    _sums,
    table(MN, (4096, 256, 4, 1))[0],
    smallest_block=1,
)
_WHOLE_HEADS = {"BLOCK_G": 2**20, "BLOCK_D": MAX_HEAD_SIZE // 2}
_CACHE_WRITES = table("BLOCK_M", (1, 1, 1), (4, 2, 1), (4, 4, 1), (8, 4, 1), (16, 4, 1))
CACHE_WRITE = Space(
    lambda query, *_: {"M": query.shape[:3].numel(), "G": query.shape[3], "D": query.shape[4]},
    lambda sizes, dtype: [config | _WHOLE_HEADS for config in _CACHE_WRITES],
    table("BLOCK_M", (64, 4, 1))[0] | _WHOLE_HEADS,
    smallest_block=1,
)
ROTARY = Space(lambda input, sin, *_: row_sizes(sin), _row_tiles, table(MN, (2048, 128, 4, 1))[0])
