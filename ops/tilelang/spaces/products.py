"""Tables for the dense products and for `conv2d`."""

import functools
import math

import torch
from torch import Tensor

from ops.toolkit import Space, multiprocessors, spaces

Sizes = dict[str, int]
Config = dict[str, int]

# Tiles are laid out for their threads, so none shrinks. No interpreter runs them.
space = functools.partial(Space, interpreted={}, smallest_block=2**30)


def table(columns: str, *rows: tuple[int, ...]) -> list[Config]:
    return [dict(zip(columns.split(), row, strict=True)) for row in rows]


tiles = functools.partial(table, "BLOCK_M BLOCK_N BLOCK_K STAGES THREADS")

FLOAT32 = tiles((64, 64, 32, 2, 128), (128, 128, 16, 2, 256))
_FLAT = tiles((16, 64, 128, 4, 128), (16, 32, 256, 4, 128))
_LOW = tiles((64, 64, 64, 5, 128), (64, 32, 128, 4, 128))
_LARGE = tiles((128, 256, 64, 4, 256), (128, 128, 64, 4, 256), (64, 128, 64, 3, 128))


def product_tiles(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        return FLOAT32
    return _FLAT if sizes["M"] <= 16 else _LOW if sizes["M"] <= 64 else _LARGE


MM = space(spaces.MM.sizes, product_tiles)
ADDMM = space(spaces.ADDMM.sizes, product_tiles)

# Here the rows are filters, and the columns pixels.
_CONVOLUTIONS = tiles((128, 16, 128, 3, 256), (64, 32, 128, 3, 256), (128, 64, 64, 3, 256))
CONV2D = space(
    spaces.CONV2D.sizes, lambda sizes, dtype: FLOAT32 if dtype == torch.float32 else _CONVOLUTIONS
)

_FEW_PIXELS = tiles((64, 64, 128, 4, 128), (64, 32, 128, 4, 128), (64, 64, 256, 3, 256))
_MANY_PIXELS = tiles((128, 64, 32, 4, 128), (128, 128, 64, 3, 256), (64, 64, 64, 4, 128))
CHANNELS_LAST_CONV2D = space(
    spaces.CONV2D.sizes,
    lambda sizes, dtype: _FEW_PIXELS if sizes["M"] * sizes["N"] <= 2**20 else _MANY_PIXELS,
)

_WAVE_TILES = [(rows, cols) for rows in (128, 64) for cols in (256, 192, 128, 64)]


@functools.lru_cache(4096)
def _best_tile(batch: int, m: int, n: int, k: int, room: int) -> int:
    """Its place in the list. This is a rule: it changes every few rows, and buckets are wider."""

    def microseconds(place: int) -> float:
        rows, cols = _WAVE_TILES[place]
        waves = math.ceil(batch * math.ceil(m / rows) * math.ceil(n / cols) / room)
        # An H100 waits, loads and multiplies for each 1024 terms, and then stores.
        terms = 1.2 + 7e-3 * (rows + cols) + 1.6e-4 * rows * cols
        return waves * (terms * k / 1024 + 4e-5 * rows * cols)

    return min(range(len(_WAVE_TILES)), key=microseconds)


def _with_tile(product: Space, input: Tensor, *rest: object) -> Sizes:
    sizes = {"B": 1} | product.sizes(input, *rest)
    # A bucket keeps only powers of two apart.
    return sizes | {"TILE": 1 << _best_tile(*sizes.values(), multiprocessors(input.device))}


def schedule(rows: int, cols: int, kilobytes: int = 224) -> Config:
    """With as many stages as fit beside a piece of the result."""
    stages = (8 * kilobytes - 2 * rows) // (rows + cols)
    return {"BLOCK_M": rows, "BLOCK_N": cols, "BLOCK_K": 64, "STAGES": stages}


def _schedules(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    tile = _WAVE_TILES[sizes["TILE"].bit_length() - 1]
    return [schedule(*tile), schedule(64, 64, kilobytes=96)]


def _split_schedules(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    configs = [config | {"SPLIT_K": 1} for config in _schedules(sizes, dtype)]
    if sizes["B"] == 1 and sizes["M"] <= 128 and sizes["N"] <= 4096 and sizes["K"] >= 4096:
        configs.insert(1, schedule(max(sizes["M"], 64), 128) | {"SPLIT_K": 4})
    return configs


PERSISTENT = space(functools.partial(_with_tile, spaces.MM), _split_schedules)
WINDOWS = space(functools.partial(_with_tile, spaces.CONV2D), _schedules)
