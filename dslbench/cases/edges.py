"""Calls from each operator's contract: every argument off its default, and every branch."""

import dataclasses
import math
import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import torch
from torch import Tensor

from dslbench.cases.case import Case, Random, random_maker

Maker = Callable[[Random], tuple[Any, ...]]

_ATTENTION, _ROTARY = "scaled_dot_product_attention", "rotary_position_embedding"
_LONG = 8192

warnings.filterwarnings("ignore", "Using padding='same'")  # Of the copy that one edge costs.


class Edge(NamedTuple):
    operator: str
    title: str
    arguments: Maker
    options: dict[str, Any]
    backward: bool
    stacked_roundings: bool = False

    def of(self, case: Case, dtype: torch.dtype, device: str) -> Case:
        """As a case with the shape (). An option that is a function makes a tensor."""
        random = random_maker(dtype, device, seed=1)
        options = {
            name: one(random) if callable(one) else one for name, one in self.options.items()
        }
        stacked = (dtype,) if self.stacked_roundings else case.stacked_roundings
        changes: dict[str, Any] = {"options": options, "stacked_roundings": stacked}
        return dataclasses.replace(case, arguments=self.arguments, **changes)


def _both(operator: str, title: str, arguments: Maker, **options: Any) -> Edge:
    return Edge(operator, title, arguments, options, backward=True)


def _forward(operator: str, title: str, arguments: Maker, **options: Any) -> Edge:
    """Where the gradient is zero or NaN and so has no relative error, or would show no more."""
    return Edge(operator, title, arguments, options, backward=False)


def _numbers(random: Random, *values: int, dtype: torch.dtype = torch.int64) -> Tensor:
    return random(1).new_tensor(values, dtype=dtype)


def _ones(random: Random, *shape: int) -> Tensor:
    return random(1).new_ones(shape)


def _lopsided(random: Random, *shape: int, dim: int = -1) -> Tensor:
    """Along `dim`, one large term and then many small ones, which a 16-bit sum would drop."""
    terms = _ones(random, *shape) / 256
    terms.select(dim, 0).fill_(2048)
    return terms


def _long_sum(operator: str, arguments: Maker, **options: Any) -> Edge:
    return _forward(operator, "a long sum, which needs float32", arguments, **options)


def _extremes(random: Random) -> tuple[Tensor]:
    rows = random(5, 100)
    rows[0, :70] = rows[1] = -math.inf
    rows[2] = torch.finfo(rows.dtype).min
    rows[3] *= 1e4
    rows[4] += 200
    return (rows,)


def _huge(random: Random, *shape: int) -> Tensor:
    return random(*shape).sign() * 3e4


def _qkv(heads: int, length: int, key_heads: int, keys: int, size: int) -> Maker:
    shapes = (2, heads, length, size), *[(2, key_heads, keys, size)] * 2
    return lambda random: tuple(random(*shape) for shape in shapes)


def _masked(random: Random) -> tuple[Tensor, ...]:
    mask = random(5, 48) > -0.5
    mask[-1] = mask[0, :40] = False
    return *_qkv(2, 5, 2, 48, 16)(random), mask


def _shared_keys(random: Random) -> tuple[Tensor, ...]:
    return random(2, 2, 5, 16), random(1, 1, 48, 16), random(1, 1, 48, 24)


def _peaked(random: Random) -> tuple[Tensor, ...]:
    query = 4 * random(2, 2, 128, 64)
    return query, query.clone(), random(2, 2, 128, 64)


def _opposed(random: Random) -> tuple[Tensor, ...]:
    """A key past the end reads as zeros, and so would score far higher than any of these."""
    # In quarters, so that the sums are exact however large their first term.
    query, key, value = ((4 * one).round() / 4 for one in _qkv(2, 70, 2, 100, 16)(random))
    query[..., 0], key[..., 0] = 21, -21
    return query, key, value


def _extents(maker: Maker, starts: tuple[int, int], ends: tuple[int, int]) -> Maker:
    return lambda random: (*maker(random), _numbers(random, *starts), _numbers(random, *ends))


def _cache_write(random: Random) -> tuple[Tensor, ...]:
    projections = (random(2, 3, heads, 16) for heads in (4, 2, 2))
    tables, caches = (random(2, 3, 8) for _ in range(2)), (random(2, 2, 9, 16) for _ in range(2))
    return *projections, *tables, *caches, _numbers(random, 3, 9)


def _partly_rotated(random: Random) -> tuple[Tensor, ...]:
    arguments = _cache_write(random)
    return *arguments[:3], *(table[..., :4] for table in arguments[3:5]), *arguments[5:]


def _gathered(random: Random) -> tuple[Tensor, ...]:
    return random(3, 20), random(9, 20) / 3, _numbers(random, 8, 0, 8, 5, dtype=torch.int32)


def _routed(tokens: int) -> Maker:
    """Ten rows, of five tokens with two experts each."""

    def arguments(random: Random) -> tuple[Tensor, ...]:
        order = _numbers(random, 0, 3, 4, 9, 1, 2, 5, 6, 7, 8)
        return random(tokens, 32), random(3, 48, 32), _numbers(random, 4, 0, 6), order

    return arguments


def _weights(random: Random) -> Tensor:
    return random(5, 2).float()


_PRODUCTS = (
    _both("addmm", "a bias", lambda r: (r(37), r(19, 45), r(45, 37))),
    _forward("addmm", "beta 0 and NaN", lambda r: (r(3) * math.nan, r(2, 4), r(4, 3), 0)),
    _forward("addmm", "alpha 0", lambda r: (r(37), r(19, 45), r(45, 37), 0.5, 0)),
    _forward(
        "addmm",
        "an alpha past float16",
        lambda r: (r(37), r(19, 45) / 256, r(45, 37) / 256, 0.5, 2.0**17),
    ),
    _long_sum("addmm", lambda r: (r(16), _lopsided(r, 5, _LONG), _ones(r, _LONG, 16))),
    _both("bmm", "aligned sizes", lambda r: (r(2, 128, 128), r(2, 128, 128).mT)),
    _long_sum("bmm", lambda r: (_lopsided(r, 2, 128, _LONG), _ones(r, 2, _LONG, 128))),
    _forward("mm", "an empty sum", lambda r: (r(2, 0), r(0, 3))),
    _both("mm", "few rows, and a transposed weight", lambda r: (r(5, 192), r(300, 192).T)),
    _forward("mm", "one row, and a long weight", lambda r: (r(1, 1100), r(9, 1100).T)),
    _long_sum("mm", lambda r: (_lopsided(r, 256, _LONG), _ones(r, _LONG, 128))),
    _both(
        "conv2d",
        "a bias, stride, padding and dilation",
        lambda r: (r(2, 16, 9, 8), r(5, 16, 3, 2), r(5), (2, 1), (1, 2), (1, 2)),
    ),
    _both(
        "conv2d",
        "one image, padded the same",
        lambda r: (r(3, 7, 6), r(5, 3, 2, 4)),
        padding="same",
    ),
    _both(
        "conv2d",
        "a result with the channels last",
        lambda r: (r(2, 16, 7, 5), r(128, 16, 1, 1), r(128)),
        channels_last=True,
    ),
    _long_sum("conv2d", lambda r: (_lopsided(r, 1, _LONG, 2, 2, dim=1), _ones(r, 4, _LONG, 1, 1))),
)
_ROWS = (
    _both("add", "a broadcast", lambda r: (r(5, 1, 21), r(3, 1))),
    _both("add", "a number", lambda r: (r(5, 21), 1.5)),
    _both("max_pool2d", "padding and ceil_mode", lambda r: (r(2, 3, 5, 8) - 9, (2, 3), 2, 1, True)),
    _both("max_pool2d", "NaN in one image", lambda r: (r(2, 6, 6).add(1).log(), 2)),
    _both("silu", "large values", lambda r: (torch.cat([2 * _huge(r, 99), 8 * r(99)]),)),
    _both("swiglu", "a broadcast", lambda r: (r(5, 21), r(21))),
    _both("swiglu", "a large gate", lambda r: (r(5, 21), 100 * r(5, 21))),
    _forward("softmax", "infinities and extremes", _extremes),
    _both("softmax", "another dimension", lambda r: (r(3, 40, 5), 1)),
    _forward("softmax", "a long row", lambda r: (r(2, 32773) * 3,)),
    _both("rms_norm", "a weight and eps", lambda r: (r(3, 7, 75), r(75), 0.5)),
    _both("rms_norm", "values as small as the default eps", lambda r: (r(3, 75) * 3e-4,)),
    _forward("rms_norm", "squares past float16", lambda r: (_huge(r, 3, 75),)),
    _both("rms_norm", "a long row", lambda r: (r(2, 32773),)),
    _both("fused_add_rms_norm", "a large eps", lambda r: (r(3, 75), r(3, 75), r(75), 0.5)),
    _both(
        "fused_add_rms_norm", "no weight, and the default eps", lambda r: (*(r(2, 3, 75) * 3e-4),)
    ),
    _forward("fused_add_rms_norm", "squares past float16", lambda r: (_huge(r, 3, 75), r(3, 75))),
    _both("fused_add_rms_norm", "a long row", lambda r: (r(2, 32773), r(2, 32773))),
    _both("poly_norm", "a large eps", lambda r: (r(3, 75), r(3), r(1), 2.0)),
    _both("poly_norm", "values as small as the default eps", lambda r: (r(3, 75) / 30, r(3), r(1))),
    _forward("poly_norm", "powers past float16", lambda r: (r(3, 75) * 300, r(3), r(1))),
    _both("poly_norm", "a long row", lambda r: (r(2, 32773), r(3), r(1))),
    _both(_ROTARY, "paired by halves", lambda r: (r(2, 5, 1, 80), *r(2, 2, 5, 40).float(), False)),
    _both("rotary_cache_write", "interleaved, with rows of two lengths", _cache_write),
)
_ATTENTIONS = (
    _forward(_ATTENTION, "one key", _qkv(4, 1, 4, 1, 64)),
    _both(_ATTENTION, "a decoding step", _qkv(8, 1, 2, 20, 128), enable_gqa=True),
    _both(_ATTENTION, "causal, with more keys", _qkv(2, 70, 2, 100, 16), is_causal=True),
    _both(_ATTENTION, "a scale", _qkv(2, 128, 1, 128, 64), is_causal=True, scale=0.05),
    _both(_ATTENTION, "a masked row", _masked),
    _both(_ATTENTION, "an additive mask", lambda r: (*_shared_keys(r), r(2, 1, 5, 48)), scale=0.5),
    _forward(_ATTENTION, "large scores", _peaked),
    _forward(_ATTENTION, "very low scores, of keys that no block divides", _opposed),
    _both(
        "cache_attention", "a window", _extents(_qkv(4, 2, 2, 50, 24), (0, 23), (5, 40)), window=9
    ),
    _both(
        "cache_attention",
        "a scale",
        _extents(_qkv(4, 2, 2, 300, 24), (9, 70), (10, 290)),
        scale=0.5,
    ),
    _both("cache_attention", "large scores", _extents(_peaked, (0, 0), (128, 128))),
)
_SPARSE = (
    _both("gather_matmul_col", "repeats, and no bias", _gathered),
    _both("gather_matmul_col", "gelu", _gathered, activation="gelu"),
    _both("gather_matmul_col", "silu", _gathered, activation="silu"),
    _both("gather_matmul_col", "no index", lambda r: (r(3, 20), r(9, 20), _numbers(r))),
    _long_sum(
        "gather_matmul_col", lambda r: (_lopsided(r, 3, _LONG), _ones(r, 9, _LONG), _gathered(r)[2])
    ),
    _both("gather_matmul_row", "no index", lambda r: (r(3, 0), r(9, 20), _numbers(r), r(20))),
    _both("gather_matmul_row", "repeats, and no bias", lambda r: (r(3, 4), *_gathered(r)[1:])),
    _long_sum(
        "gather_matmul_row",
        lambda r: (_lopsided(r, 3, _LONG + 1), _ones(r, 2, 20), _ones(r, _LONG + 1).long()),
    ),
    _both(
        "grouped_gemm", "permuted inputs, and an empty expert", _routed(5), topk=2, permute_x=True
    ),
    _both("grouped_gemm", "permuted outputs", _routed(10), topk=2, permute_y=True),
    _both(
        "grouped_gemm",
        "weighted rows, summed",
        _routed(10),
        topk=2,
        permute_y=True,
        sum_topk=True,
        topk_weights=_weights,
    )._replace(stacked_roundings=True),
    _long_sum(
        "grouped_gemm",
        lambda r: (_lopsided(r, 8, _LONG), _ones(r, 2, 16, _LONG), _numbers(r, 5, 3)),
    ),
    _both("sparse_bwd_dbias", "a list, and a short chunk", lambda r: (r(9, 45), [3, 0, 3], 12)),
    _both("sparse_bwd_dbias", "no chunk", lambda r: (r(9, 45), _numbers(r), 12)),
    _long_sum("sparse_bwd_dbias", lambda r: (_lopsided(r, _LONG, 32, dim=0), _numbers(r, 1), 16)),
    _both(
        "sparse_bwd_dw", "a list, and a short chunk", lambda r: (r(9, 7), r(9, 45), [3, 0, 3], 12)
    ),
    _both("sparse_bwd_dw", "no chunk", lambda r: (r(9, 7), r(9, 45), _numbers(r), 12)),
    _long_sum(
        "sparse_bwd_dw",
        lambda r: (_lopsided(r, _LONG, 16, dim=0), _ones(r, _LONG, 32), _numbers(r, 1), 16),
    ),
    _both("sparse_bwd_dx", "repeats", lambda r: (r(9, 45), r(45, 7), _numbers(r, 3, 0, 3), 12)),
    _forward(
        "sparse_bwd_dx",
        "chunks of whole blocks",
        lambda r: (r(70, 104), r(104, 72), _numbers(r, 3, 0, 3), 32),
    ),
    _both("sparse_bwd_dx", "no chunk", lambda r: (r(9, 45), r(45, 7), [], 12)),
    _long_sum(
        "sparse_bwd_dx", lambda r: (_lopsided(r, 3, _LONG), _ones(r, _LONG, 16), [0, 1], _LONG // 2)
    ),
)
_OPTIONS = (
    _both("swiglu", "a GELU gate", lambda r: (r(5, 21), 2 * r(5, 21)), activation="gelu_tanh"),
    _both("rms_norm", "1 + weight", lambda r: (r(3, 75), r(75)), unit_offset=True),
    _both("fused_add_rms_norm", "1 + weight", lambda r: (*r(2, 3, 75), r(75)), unit_offset=True),
    _both("rotary_cache_write", "half of a head rotated", _partly_rotated, rotary_dim=8),
    _both(_ATTENTION, "capped scores", _qkv(2, 20, 2, 48, 16), softcap=0.7),
    _both(
        "cache_attention",
        "capped scores",
        _extents(_qkv(4, 2, 2, 50, 24), (0, 23), (5, 40)),
        softcap=0.7,
    ),
)
EDGES = (*_PRODUCTS, *_ROWS, *_ATTENTIONS, *_SPARSE, *_OPTIONS)
