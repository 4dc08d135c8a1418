"""Tables for attention, forward and backward."""

import math

import torch
from torch import Tensor

from ops.shared.contract.arguments import MAX_HEAD_SIZE
from ops.shared.machine.hardware import multiprocessors
from ops.shared.spaces.notation import MN, table
from ops.shared.tuning import Sizes, Space
from ops.shared.tuning.cache import Config

_FLOAT32_ATTENTION = table(MN, (32, 32, 4, 2), (16, 16, 4, 1))
_DECODE_ATTENTION = table(MN, (16, 64, 4, 3), (16, 128, 8, 2), (16, 64, 4, 4), (16, 32, 4, 2))
_WIDE_ATTENTION = table(MN, (128, 64, 8, 2), (64, 32, 4, 2), (32, 32, 4, 1))
_ATTENTION = table(
    MN,
    (128, 64, 8, 3),
    (128, 64, 4, 3),
    (64, 64, 4, 3),
    (64, 128, 4, 2),
    (128, 128, 8, 3),
    (128, 64, 4, 2),
    (64, 32, 4, 2),
)


def _attention_sizes(query: Tensor, key: Tensor, value: Tensor, *_: object) -> Sizes:
    # The number of keys is left out: it grows at every step of decoding, which must not retune.
    batch, heads, length, group, head_size = query.shape
    return {"B": batch * heads, "M": length * group, "D": max(head_size, value.shape[-1])}


def _attention(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        configs = _FLOAT32_ATTENTION
    elif sizes["M"] <= 16:
        configs = _DECODE_ATTENTION
    else:
        configs = _WIDE_ATTENTION if sizes["D"] > 128 else _ATTENTION
    return [config | _WHOLE_HEAD for config in configs]


_WHOLE_HEAD = {"BLOCK_D": MAX_HEAD_SIZE}
ATTENTION = Space(_attention_sizes, _attention, table(MN, (256, 128, 4, 1))[0] | _WHOLE_HEAD)


def cut_head(query: Tensor, value: Tensor) -> tuple[int, int]:
    """The widths of a block and of a strip beside it. A head of 72 takes 64 and 16, and not 128."""
    size = max(query.shape[-1], value.shape[-1])
    whole = max(1 << (size - 1).bit_length(), 16)
    if query.shape[-1] != value.shape[-1] or whole < 64 or 4 * size > 3 * whole:
        return whole, 0
    return whole // 2, max(1 << (size - whole // 2 - 1).bit_length(), 16)


def _cut_sizes(query: Tensor, key: Tensor, value: Tensor, *_: object) -> Sizes:
    sizes, strip = _attention_sizes(query, key, value), cut_head(query, value)[1]
    return sizes | {"STRIP": strip} if strip else sizes


CUT_ATTENTION = Space(_cut_sizes, _attention, ATTENTION.interpreted)


def _attention_backward(
    held: str, narrow: list[Config], middle: list[Config], wide: list[Config]
) -> Space:
    """A program holds a tile of the queries, M, or of the keys, N, and walks along the others."""

    def sizes(query: Tensor, key: Tensor, value: Tensor, *_: object) -> Sizes:
        of_queries = _attention_sizes(query, key, value)
        length = of_queries.pop("M") if held == "M" else key.shape[2]
        return {"B": of_queries["B"], held: length, "D": of_queries["D"]}

    def candidates(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
        configs = narrow if sizes["D"] <= 64 else middle if sizes["D"] <= 128 else wide
        configs = _FLOAT32_ATTENTION if dtype == torch.float32 else configs
        return [config | _WHOLE_HEAD for config in configs]

    return Space(sizes, candidates, ATTENTION.interpreted)


GRAD_QUERY = _attention_backward(
    "M",
    table(
        MN,
        (64, 64, 4, 3),
        (128, 64, 8, 3),
        (64, 128, 4, 2),
        (128, 128, 8, 3),
        (64, 64, 4, 2),
        (128, 64, 4, 3),
    ),
    table(MN, (128, 64, 8, 3), (64, 64, 4, 2), (64, 32, 4, 3)),
    table(MN, (64, 64, 4, 2), (128, 32, 8, 2), (64, 32, 4, 2), (32, 32, 4, 1)),
)
GRAD_KEYS = _attention_backward(
    "N",
    table(
        MN,
        (64, 64, 4, 3),
        (64, 128, 8, 3),
        (32, 64, 4, 3),
        (32, 128, 4, 3),
        (64, 64, 4, 2),
        (128, 64, 4, 2),
    ),
    table(MN, (64, 128, 8, 3), (32, 64, 4, 3), (32, 128, 8, 3), (64, 64, 4, 2)),
    table(MN, (64, 64, 8, 2), (32, 64, 8, 2), (32, 32, 4, 1)),
)


_SHORTEST_PART = 128


def context_parts(query: Tensor, key_cache: Tensor) -> int:
    """How many programs share a head's keys.

    It is a rule, and no matter for the tuner, which would meet the cache while it is nearly empty.
    """
    batch, heads, length, group, _ = query.shape
    programs = batch * heads * math.ceil(length * group / 16)
    parts = min(multiprocessors(query.device) // programs, key_cache.shape[2] // _SHORTEST_PART, 32)
    return 1 << max(parts.bit_length() - 1, 0)


def _cache_sizes(query: Tensor, key_cache: Tensor, value_cache: Tensor, *_: object) -> Sizes:
    """A cache too short to share has its own winner: few steps, and so no use for many stages."""
    sizes = _attention_sizes(query, key_cache, value_cache)
    return sizes | {"SHORT": 1} if key_cache.shape[2] < 2 * _SHORTEST_PART else sizes


CACHE_ATTENTION = Space(_cache_sizes, _attention, ATTENTION.interpreted)
