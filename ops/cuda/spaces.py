"""The tuning tables. A block's threads and the work of each are chosen here, not by a compiler."""

import functools
from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from ops.cuda.runtime import cdiv
from ops.toolkit import Space, multiprocessors, spaces

Row = dict[str, int]
Sizes = dict[str, int]


def _table(columns: str, *rows: tuple[int, ...]) -> list[Row]:
    return [dict(zip(columns.split(), row, strict=True)) for row in rows]


def _space(
    sizes: Callable[..., Sizes], rows: Callable[[Sizes, torch.dtype], list[Row]], on_cpu: Row
) -> Space:
    """No block shrinks, since a tile's threads are laid out for its size."""
    return Space(sizes, rows, on_cpu, smallest_block=512)


_ELEMENTWISE = _table("THREADS STEPS", (128, 1), (128, 2), (256, 2), (256, 4))
ELEMENTWISE = Space(
    spaces.ELEMENTWISE.sizes,
    # Few elements, as in a decoding step, end soonest with one load for each thread.
    lambda sizes, dtype: _ELEMENTWISE[:1] if sizes["N"] <= 2**18 else _ELEMENTWISE,
    _ELEMENTWISE[1],
)

_TILING = "BLOCK_M BLOCK_N BLOCK_K WARPS_M WARPS_N STAGES"
_FLOAT32_TILES = _table(
    _TILING,
    (64, 64, 32, 2, 2, 3),
    (128, 128, 16, 2, 4, 4),
    (128, 64, 32, 2, 2, 3),
    (32, 32, 32, 2, 2, 4),
)
_FLAT_TILES = _table(
    _TILING,
    (16, 64, 128, 1, 4, 4),
    (16, 64, 256, 1, 4, 4),
    (16, 32, 256, 1, 2, 4),
    (16, 16, 256, 1, 1, 5),
)
_LOW_TILES = _table(_TILING, (64, 64, 64, 2, 2, 4), (64, 32, 128, 4, 2, 4), (32, 64, 128, 2, 2, 4))
_TILES = _table(
    _TILING,
    (128, 128, 32, 2, 4, 4),
    (128, 256, 64, 2, 4, 3),
    (128, 128, 64, 2, 2, 3),
    (128, 128, 32, 2, 2, 4),
    (64, 128, 64, 2, 2, 4),
    (64, 64, 64, 2, 2, 4),
)


def _tiles(sizes: Sizes, dtype: torch.dtype) -> list[Row]:
    if dtype == torch.float32:
        return _FLOAT32_TILES
    return _FLAT_TILES if sizes["M"] <= 16 else _LOW_TILES if sizes["M"] <= 64 else _TILES


def _gather_sizes(input: Tensor, weight: Tensor, index: Tensor, *rest: Any) -> Sizes:
    # Only rows of whole vectors load ahead, so the others have buckets of their own.
    output, ragged = rest[1], input.shape[1] % 8 > 0
    return {"M": len(input), "N": output.shape[1], "K": input.shape[1], "RAGGED": 1 + ragged}


MM = _space(spaces.MM.sizes, _tiles, _FLOAT32_TILES[0])
ADDMM = _space(spaces.ADDMM.sizes, _tiles, MM.interpreted)
GATHER = _space(_gather_sizes, _tiles, MM.interpreted)
SPARSE_DW = _space(spaces.SPARSE_DW.sizes, _tiles, MM.interpreted)
SPARSE_DX = _space(spaces.SPARSE_DX.sizes, _tiles, MM.interpreted)

_CONVOLUTIONS = _table(
    _TILING,
    (32, 64, 128, 2, 4, 3),
    (16, 128, 128, 1, 8, 3),
    (64, 128, 64, 2, 4, 3),
    (128, 64, 32, 4, 2, 2),
    (32, 128, 128, 2, 4, 3),
)
CONV2D = _space(
    spaces.CONV2D.sizes,
    lambda sizes, dtype: _FLOAT32_TILES if dtype == torch.float32 else _CONVOLUTIONS,
    MM.interpreted,
)

_COLUMN_SUMS = _table("LANES THREADS", (1, 512), (2, 1024), (1, 1024), (8, 512))
SPARSE_DBIAS = Space(
    spaces.SPARSE_DBIAS.sizes, lambda sizes, dtype: _COLUMN_SUMS, {"LANES": 2, "THREADS": 64}
)

THIN_ROWS, FEWEST_UNSPLIT_COLUMNS = 64, 3072
# The last column is the blocks for each multiprocessor. Clusters pack badly, so most leave room.
_SPLITS = (64, 128, 1, 4, 4, 1), (64, 64, 1, 4, 4, 2), (128, 64, 1, 4, 4, 1), (32, 128, 1, 2, 4, 1)


def _splits(sizes: Sizes, dtype: torch.dtype) -> list[Row]:
    return _table(f"{_TILING} BLOCKS", *((max(sizes["M"], 16), *tile) for tile in _SPLITS))


THIN = _space(spaces.MM.sizes, _splits, MM.interpreted | {"BLOCKS": 1})

_STREAMS = _table("BLOCK_N WARPS LOADS", (16, 8, 4), (8, 8, 8), (16, 16, 4))
STREAMED_COLUMNS = _space(_gather_sizes, lambda sizes, dtype: _STREAMS, _STREAMS[0])
_STREAMED_ROWS = _table("WARPS TERMS", (16, 32), (12, 64))
STREAMED_ROWS = _space(
    _gather_sizes, lambda sizes, dtype: _STREAMED_ROWS, {"WARPS": 2, "TERMS": 64}
)
# Up to 8 rows get the best of a decoding step. The tuner's lone calls rank them otherwise.
_DECODING = _table("BLOCK_N WARPS LOADS", (16, 8, 8))
VECTOR = _space(
    spaces.MM.sizes, lambda sizes, dtype: _DECODING if sizes["M"] <= 8 else _STREAMS, _STREAMS[0]
)

# An H100's microseconds for 1024 terms of a tile, and to store an element.
_TILE_TIMES = {
    (128, 256): 9.1,
    (192, 192): 12.2,
    (128, 192): 7.1,
    (128, 128): 5.3,
    (64, 256): 5.5,
    (64, 192): 4.5,
    (64, 128): 3.9,
    (128, 64): 4.0,
    (64, 64): 2.7,
}
_STORING = 4e-5


@functools.lru_cache(4096)
def _best_tile(batch: int, m: int, n: int, k: int, room: int) -> int:
    """Its place in the table. This is a rule: it changes every few rows, and buckets are wider."""

    def microseconds(tile: tuple[int, int]) -> float:
        waves = cdiv(batch * cdiv(m, tile[0]) * cdiv(n, tile[1]), room)
        return waves * (_TILE_TIMES[tile] * k / 1024 + _STORING * tile[0] * tile[1])

    return list(_TILE_TIMES).index(min(_TILE_TIMES, key=microseconds))


def _with_tile(sizes: Callable[..., Sizes]) -> Callable[..., Sizes]:
    def extended(first: Tensor, *rest: object) -> Sizes:
        found = sizes(first, *rest)
        product = found.get("B", 1), found["M"], found["N"], found["K"]
        # A bucket keeps only powers of two apart.
        return found | {"TILE": 1 << _best_tile(*product, multiprocessors(first.device))}

    return extended


def _schedules(*rows: tuple[int, int, int, int]) -> list[Row]:
    """With as many stages as 224 KB hold beside the result's."""
    staged = ((m, n, *rest, min((1792 - 2 * m) // (m + n), 12)) for m, n, *rest in rows)
    return _table("BLOCK_M BLOCK_N CLUSTER ONCE STAGES", *staged)


def _ruled(sizes: Sizes, dtype: torch.dtype) -> list[Row]:
    m, n = list(_TILE_TIMES)[sizes["TILE"].bit_length() - 1]
    alone, paired, once = (m, n, 1, 0), (m, n, 2, 0), (m, n, 1, 1)
    return _schedules(*((once, alone) if sizes["M"] <= 128 else (alone, paired)))


_SMALL_SCHEDULE = _schedules((128, 128, 2, 0))[0] | {"STAGES": 2}
PERSISTENT = _space(_with_tile(spaces.MM.sizes), _ruled, _SMALL_SCHEDULE)
WINDOWS = _space(_with_tile(spaces.CONV2D.sizes), _ruled, _SMALL_SCHEDULE)
ACTIVE_TERMS = _space(_with_tile(spaces.SPARSE_DX.sizes), _ruled, _SMALL_SCHEDULE)
_ACTIVE_PANELS = _schedules(
    (192, 64, 1, 1),
    (64, 192, 1, 0),
    (128, 256, 1, 0),
    (128, 128, 1, 1),
    (64, 128, 1, 1),
    (64, 64, 1, 1),
)
ACTIVE_PANELS = _space(spaces.SPARSE_DW.sizes, lambda sizes, dtype: _ACTIVE_PANELS, _SMALL_SCHEDULE)


_ROTARY = _table("THREADS STEPS", (128, 2), (128, 1), (128, 4), (256, 2))
ROTARY = Space(spaces.ELEMENTWISE.sizes, lambda sizes, dtype: _ROTARY, _ROTARY[0])

_ROW_TILE = "BLOCK_N HELD THREADS"
LONGEST_WHOLE_ROW = 16384
LONGEST_SHARED_ROW = 8 * 32768
WIDEST_BAND_BYTES = 16384


def _rows(*tiles: tuple[int, ...]) -> Space:
    configs = _table(_ROW_TILE, *tiles)
    return Space(spaces.ROWS.sizes, lambda sizes, dtype: configs, configs[0])


ROWS = _rows(
    (4096, 16, 256),
    (4096, 32, 256),
    (8192, 32, 256),
    (8192, 16, 256),
    (16384, 16, 256),
    (16384, 32, 256),
)
TALL_ROWS = _rows((2048, 16, 1024), (4096, 16, 1024), (1024, 8, 1024), (1024, 16, 512))


def _whole_rows(sizes: Sizes, dtype: torch.dtype) -> list[Row]:
    tiles = [(32, 128), (32, 256), (16, 128), (16, 256), (64, 128), (8, 128)]
    # Few rows, as in a decoding step, end soonest with one load for each thread.
    tiles = tiles[-1:] if sizes["M"] <= 32 else tiles
    return _table(_ROW_TILE, *((LONGEST_WHOLE_ROW, *tile) for tile in tiles))


WHOLE_ROWS = Space(spaces.ROWS.sizes, _whole_rows, _whole_rows({"M": 64}, torch.half)[0])


def _shared_rows(sizes: Sizes, dtype: torch.dtype) -> list[Row]:
    """A cluster has up to 8 blocks."""
    tiles = (16384, 64), (16384, 32), (8192, 64), (8192, 32), (32768, 64), (32768, 32)
    return _table(_ROW_TILE, *((*tile, 1) for tile in tiles if 8 * tile[0] >= sizes["N"]))


SHARED_ROWS = Space(spaces.ROWS.sizes, _shared_rows, _table(_ROW_TILE, (32768, 64, 1))[0])


def _bands(sizes: Sizes, dtype: torch.dtype) -> list[Row]:
    """The bytes of a row in a thread, its block's threads, and a multiprocessor's blocks."""
    tiles = (32, 512, 1), (32, 256, 1), (32, 256, 2), (16, 512, 1)
    rows = ((LONGEST_WHOLE_ROW, held // dtype.itemsize, *rest) for held, *rest in tiles)
    return _table(f"{_ROW_TILE} RESIDENT", *rows)


BANDS = Space(spaces.ROWS.sizes, _bands, _bands({}, torch.half)[0])


def sums_columns(input: Tensor) -> bool:
    """Whether the sums lie side by side, rather than each one's terms."""
    return input.ndim == 2 and input.stride(0) < input.stride(1)


def _sum_sizes(input: Tensor, *_: object) -> Sizes:
    m, n = spaces.ROWS.sizes(input).values()
    return {"M": n, "N": m, "DOWN": 2} if sums_columns(input) else {"M": m, "N": n, "DOWN": 1}


_SUMS_ALONG = _table(_ROW_TILE, (4096, 16, 128), (16384, 16, 128), (1024, 8, 128))
_SUMS_DOWN = [
    *_table(_ROW_TILE, (32, 1, 1024), (32, 2, 512), (32, 4, 512), (32, 8, 512), (256, 8, 128)),
    *_table(_ROW_TILE, (2048, 8, 256)),  # For a sum of one term, which only scales.
]
SUMS = Space(
    _sum_sizes, lambda sizes, dtype: _SUMS_DOWN if sizes["DOWN"] > 1 else _SUMS_ALONG, _SUMS_DOWN[0]
)

# RESIDENT blocks share a multiprocessor's registers.
_ATTENTION_TILE = "BLOCK_M BLOCK_N WARPS STAGES RESIDENT"


def _attention(sizes: Sizes, dtype: torch.dtype) -> list[Row]:
    if dtype == torch.float32:
        tiles = [(64, 32, 4, 2, 1), (32, 32, 4, 2, 1), (16, 16, 2, 2, 1)]
    elif sizes["M"] <= 32:
        tiles = [(32, 64, 4, 3, 1), (32, 128, 8, 3, 1), (32, 64, 4, 2, 1), (32, 32, 2, 2, 1)]
    elif sizes["D"] > 128:
        tiles = [(128, 64, 8, 2, 1), (64, 32, 4, 2, 1), (32, 32, 2, 2, 1)]
    elif sizes["D"] > 64:
        tiles = [(128, 64, 4, 2, 1), (128, 32, 4, 2, 1), (128, 32, 4, 3, 1), (64, 64, 4, 2, 1)]
    else:
        tiles = [(128, 64, 4, 2, 1), (128, 64, 4, 3, 1), (64, 64, 4, 2, 4)]
    return _table(_ATTENTION_TILE, *tiles)


ATTENTION = Space(spaces.ATTENTION.sizes, _attention, _table(_ATTENTION_TILE, (32, 32, 2, 2, 1))[0])


_PIPELINES = {
    64: _table("GROUPS BLOCK_N", (4, 64), (2, 128), (3, 128)),
    128: _table("GROUPS BLOCK_N", (2, 128), (3, 64)),
    256: _table("GROUPS BLOCK_N", (2, 64)),
}
PIPELINED_ATTENTION = Space(
    spaces.ATTENTION.sizes, lambda sizes, dtype: _PIPELINES[max(sizes["D"], 64)], _PIPELINES[256][0]
)
