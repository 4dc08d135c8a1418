"""The operators of the decode loop. Their paper sizes have the heads of an 8B Llama."""

from typing import Any

import torch
from torch import Tensor

from dslbench.cases.case import Case, Random


def _positions(like: Tensor, position: int) -> Tensor:
    return like.new_full(like.shape[:1], position, dtype=torch.int32)


def _cache_write(random: Random, b: int, s: int, h: int, key_heads: int, d: int) -> tuple[Any, ...]:
    projections = [random(b, s, heads, d) for heads in (h, key_heads, key_heads)]
    caches = [random(b, key_heads, s + 16, d) for _ in range(2)]
    angles = torch.pi * random(s, d // 2).float()
    return *projections, angles.sin(), angles.cos(), *caches, _positions(caches[0], s + 5), False


def _attention(random: Random, b: int, h: int, kv: int, keys: int, d: int, s: int = 1) -> tuple:
    # The cache is full, because PyTorch reads all of it in any case.
    query, *caches = random(b, h, s, d), *(random(b, kv, keys, d) for _ in range(2))
    return query, *caches, _positions(query, 0), _positions(query, keys)


CASES = [
    Case(
        "cache_attention",
        _attention,
        axes="batch heads key_heads keys dimension",
        flops=lambda b, h, key_heads, keys, d: 4 * b * h * keys * d,
        full=(8, 32, 8, 4096, 128),
        quick=(2, 6, 2, 301, 48),
        dtype="bfloat16",
        core=False,
        stacked_roundings=(torch.bfloat16,),
    ),
    Case(
        "rotary_cache_write",
        _cache_write,
        axes="batch sequence heads key_heads dimension",
        flops=lambda b, s, h, key_heads, d: 3 * b * s * (h + key_heads) * d,
        touched=lambda b, s, h, key_heads, d: (2 * b * (h + 2 * key_heads) + 2) * s * d,
        full=(2, 2048, 32, 8, 128),
        quick=(2, 19, 6, 2, 48),
        dtype="bfloat16",
        core=False,
    ),
]
