"""Tables for the kernels that work on elements or on rows."""

import functools

import torch

from ops.toolkit import Space, spaces

Sizes = dict[str, int]
Config = dict[str, int]

# Tiles are laid out for their threads, so none shrinks. No interpreter runs them.
_space = functools.partial(Space, interpreted={}, smallest_block=2**30)
_VECTOR = 8


def _elementwise(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    # Few elements, as in a decoding step, end soonest with one load for each thread.
    tiles = [(1024, 128)] + [(2048, 128), (4096, 256), (2048, 256)] * (sizes["N"] > 2**18)
    return [{"BLOCK_N": block, "THREADS": threads} for block, threads in tiles]


def _row_tiles(sizes: Sizes, dtype: torch.dtype, widest: int) -> list[Config]:
    """A thread holds so many elements of a row, and rows make a block up to 128 threads."""
    width = min(max(sizes["N"], _VECTOR), widest)
    configs = []
    for held in (16, 32, 8, 64) if sizes["M"] * sizes["N"] > 2**18 else (8,):
        threads = min(max(width // held, 128), 1024)
        rows = max(threads * held // width, 1)
        configs.append({"BLOCK_M": rows, "BLOCK_N": width, "THREADS": threads})
    return configs


_ROW_PARTS = [{"BLOCK_N": 4096, "THREADS": 256}, {"BLOCK_N": 2048, "THREADS": 128}]

ELEMENTWISE = _space(spaces.ELEMENTWISE.sizes, _elementwise)
ROWS = _space(spaces.ROWS.sizes, functools.partial(_row_tiles, widest=4096))
WHOLE_ROWS = _space(ROWS.sizes, functools.partial(_row_tiles, widest=spaces.LONGEST_WHOLE_ROW))
SHARED_ROWS = _space(ROWS.sizes, lambda sizes, dtype: _ROW_PARTS)
