"""Calls of the kinds that have broken kernel libraries."""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dslbench.cases.case import Random

_ATTENTION = "scaled_dot_product_attention"


class Edge(NamedTuple):
    operator: str
    title: str
    arguments: Callable[[Random], tuple[Any, ...]]
    options: dict[str, Any] | None = None
    backward: bool = True
    """Not where the gradient is zero or NaN, and so has no relative error."""


def _extremes(random: Random) -> tuple[Tensor]:
    rows = random(4, 100)
    rows[0, :70] = rows[1] = -math.inf
    rows[2] = torch.finfo(rows.dtype).min
    rows[3] *= 1e4
    return (rows,)


def _qkv(heads: int, length: int, key_heads: int, keys: int, size: int) -> Callable:
    shapes = (2, heads, length, size), *[(2, key_heads, keys, size)] * 2
    return lambda random: tuple(random(*shape) for shape in shapes)


def _masked(random: Random) -> tuple[Tensor, ...]:
    mask = random(5, 48) > -0.5
    mask[-1] = mask[0, :40] = False
    return *_qkv(2, 5, 2, 48, 16)(random), mask


def _numbers(random: Random, *values: int) -> Tensor:
    return random(1).new_tensor(values, dtype=torch.int64)


def _halves(random: Random) -> tuple[Any, ...]:
    return random(2, 5, 1, 80), random(2, 5, 40), random(2, 5, 40), False


def _left_padded(random: Random) -> tuple[Tensor, ...]:
    return *_qkv(4, 2, 2, 50, 24)(random), _numbers(random, 0, 23), _numbers(random, 5, 40)


EDGES = (
    Edge("add", "a broadcast", lambda r: (r(5, 3, 21), r(3, 1))),
    Edge("addmm", "a bias", lambda r: (r(37), r(19, 45), r(45, 37))),
    Edge("addmm", "beta 0 and NaN", lambda r: (r(3) * math.nan, r(2, 4), r(4, 3), 0), None, False),
    Edge("cache_attention", "left padding and a window", _left_padded, {"window": 9}),
    Edge("conv2d", "every option", lambda r: (r(2, 16, 9, 8), r(5, 16, 3, 2), r(5), 2, 1, 2)),
    Edge("gather_matmul_col", "repeats", lambda r: (r(3, 20), r(9, 20), _numbers(r, 8, 0, 8))),
    Edge("gather_matmul_row", "no index", lambda r: (r(3, 0), r(9, 20), _numbers(r), r(20))),
    Edge("grouped_gemm", "no rows", lambda r: (r(8, 32), r(3, 32, 32), _numbers(r, 5, 0, 3))),
    Edge("max_pool2d", "padding and ceil_mode", lambda r: (r(2, 3, 5, 8) - 9, (2, 3), 2, 1, True)),
    Edge("max_pool2d", "NaN", lambda r: (r(1, 2, 6, 6).add(1).log(), 2)),
    Edge("mm", "an empty sum", lambda r: (r(2, 0), r(0, 3))),
    Edge("rms_norm", "a weight and eps", lambda r: (r(3, 7, 75), r(75), 0.5)),
    Edge("rms_norm", "squares past float16", lambda r: (r(2, 100).sign() * 3e4,), None, False),
    Edge("rms_norm", "a long row", lambda r: (r(2, 32773),)),
    Edge("rotary_position_embedding", "paired by halves, with one head", _halves),
    Edge(_ATTENTION, "one key", _qkv(4, 1, 4, 1, 64), None, False),
    Edge(_ATTENTION, "a decoding step", _qkv(8, 1, 2, 20, 128), {"enable_gqa": True}),
    Edge(_ATTENTION, "causal, with more keys", _qkv(2, 70, 2, 100, 16), {"is_causal": True}),
    Edge(_ATTENTION, "a masked row", _masked),
    Edge("silu", "large values", lambda r: (r(99).sign() * 6e4,)),
    Edge("softmax", "infinities and extremes", _extremes, None, False),
    Edge("softmax", "another dimension", lambda r: (r(3, 40, 5), 1)),
    Edge("softmax", "a long row", lambda r: (r(2, 32773) * 3,), None, False),
    Edge("sparse_bwd_dw", "a short chunk", lambda r: (r(9, 7), r(9, 45), _numbers(r, 3, 0), 12)),
    Edge("sparse_bwd_dx", "repeats", lambda r: (r(9, 45), r(45, 7), _numbers(r, 3, 0, 3), 12)),
    Edge("swiglu", "a broadcast", lambda r: (r(5, 21), r(21))),
)
