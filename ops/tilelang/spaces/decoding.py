"""Tables for the kernels of a decoding step."""

import math

import torch
from torch import Tensor

from ops.toolkit import Space, multiprocessors, spaces

Sizes = dict[str, int]
Config = dict[str, int]

VECTOR_ROWS, SHORTEST_VECTOR = 2, 1024


def _table(columns: str, *rows: tuple[int, ...]) -> list[Config]:
    return [dict(zip(columns.split(), row, strict=True)) for row in rows]


def _vectors(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    terms = min(sizes["K"], 2048)
    return _table("BLOCK_N BLOCK_K THREADS", (4, terms, terms // 8))


_THIN = _table(
    "BLOCK_N BLOCK_K STAGES THREADS", (32, 256, 4, 128), (16, 256, 4, 64), (64, 128, 4, 128)
)

# No interpreter runs these.
VECTOR = Space(spaces.MM.sizes, _vectors, interpreted={})
THIN = Space(
    lambda input, mat2, *_: {"N": mat2.shape[1], "K": len(mat2)},
    lambda sizes, dtype: _THIN,
    interpreted={},
    smallest_block=64,
)
_CACHE_WRITES = _table("THREADS", (32,), (128,))
CACHE_WRITE = Space(spaces.CACHE_WRITE.sizes, lambda sizes, dtype: _CACHE_WRITES, interpreted={})


def _attention(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        tiles = [(32, 32, 1, 64), (16, 16, 1, 32)]
    elif sizes["M"] <= 16:
        tiles = [(64, 64, 2, 128), (16, 32, 2, 32)]
    else:
        tiles = [(64, 64, 2, 128), (128, 64, 2, 256), (32, 32, 2, 64)]
    return _table("BLOCK_M BLOCK_N STAGES THREADS", *tiles)


ATTENTION = Space(spaces.ATTENTION.sizes, _attention, interpreted={}, smallest_block=2**30)


def context_parts(query: Tensor, key_cache: Tensor) -> int:
    """How many blocks share a head's keys. A tuner would meet the cache while it is empty."""
    batch, heads, length, group, _ = query.shape
    blocks = batch * heads * math.ceil(length * group / 16)
    parts = min(4 * multiprocessors(query.device) // blocks, key_cache.shape[2] // 64, 16)
    return 1 << max(parts.bit_length() - 1, 0)
