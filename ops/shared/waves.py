"""The tile with which a 16-bit product fills the GPU best, in whole waves of programs.

This is a rule, since the best tile changes every few rows, and the tuner's buckets are wider. Its
constants, in microseconds, are fitted to an H100's times of 37 products.
"""

import functools
import math
from typing import NamedTuple


class Tile(NamedTuple):
    rows: int
    cols: int
    strip: int
    """More columns, which make a width that is no power of two."""


# For 1024 terms of the sum. A small tile or a strip reads more shared memory for each product.
_TILE_TIMES = {
    Tile(128, 256, 0): 9.1,
    Tile(128, 256, 128): 13.7,
    Tile(128, 256, 64): 11.5,
    Tile(128, 128, 64): 8.2,
    Tile(128, 128, 32): 7.8,
    Tile(128, 128, 0): 5.1,
    Tile(64, 256, 0): 4.8,
    Tile(64, 128, 64): 4.2,
    Tile(64, 128, 0): 2.9,
    Tile(64, 64, 0): 2.0,
}
TILES = tuple(_TILE_TIMES)
_STORING_AN_ELEMENT, _A_BYTE_FROM_MEMORY, _A_BYTE_FROM_L2 = 6.2e-5, 0.41e-6, 0.065e-6
# With a strip, a tile's store overlaps no loads.
_STORING_ALONE, _MOST_WAVES_WITH_STRIPS = 1.2, 3


@functools.lru_cache(maxsize=4096)
def best_tile(batch: int, m: int, n: int, k: int, multiprocessors: int, strips: bool) -> Tile:
    def microseconds(tile: Tile) -> float:
        width = tile.cols + tile.strip
        count = batch * math.ceil(m / tile.rows) * math.ceil(n / width)
        waves = math.ceil(count / multiprocessors)
        if tile.strip and (waves > _MOST_WAVES_WITH_STRIPS or not strips):
            return math.inf
        storing = _STORING_AN_ELEMENT * tile.rows * width + _STORING_ALONE * (tile.strip > 0)
        limits = (
            waves * (_TILE_TIMES[tile] * k / 1024 + storing),
            _A_BYTE_FROM_MEMORY * 2 * k * batch * (m + n),
            _A_BYTE_FROM_L2 * 2 * k * count * (tile.rows + width),
        )
        return sum(limit**3 for limit in limits) ** (1 / 3)  # They overlap, but not wholly.

    return min(TILES, key=microseconds)
