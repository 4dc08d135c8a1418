"""The same operators away from the paper sizes: as an 8B Llama calls them, and at odd sizes."""

import dataclasses
from typing import Any

from torch import Tensor

from dslbench.cases import decoding, dense
from dslbench.cases.case import Case, Random

_PAPER = {case.operator: case for case in (*dense.CASES, *decoding.CASES)}
_ATTENTION = "scaled_dot_product_attention"


def _odd(operator: str, *shape: int) -> Case:
    return dataclasses.replace(_PAPER[operator], size="odd", full=shape, core=False)


def _llm(size: str, operator: str, *shape: int, **changes: Any) -> Case:
    return dataclasses.replace(_odd(operator, *shape), size=size, dtype="bfloat16", **changes)


def linear(random: Random, m: int, k: int, n: int) -> tuple[Tensor, ...]:
    return random(m, k), random(n, k).T


def biased_linear(random: Random, m: int, k: int, n: int) -> tuple[Tensor, ...]:
    return random(n), *linear(random, m, k, n)


def weighted_rows(random: Random, m: int, n: int) -> tuple[Tensor, ...]:
    return random(m, n), random(n)


def _grouped_heads(random: Random, b: int, h: int, s: int, d: int) -> tuple[Tensor, ...]:
    """A key head for every four, in the layout that a model's projections give."""
    return tuple(random(b, s, heads, d).transpose(1, 2) for heads in (h, -(-h // 4), -(-h // 4)))


CASES = [
    _llm("prefill", "addmm", 4096, 4096, 6144, arguments=biased_linear),
    _llm("prefill", "mm", 2100, 4096, 28672, arguments=linear),
    _llm("prefill", "rms_norm", 4096, 4096, arguments=weighted_rows),
    _llm(
        "prefill",
        _ATTENTION,
        *(2, 32, 2048, 128),
        arguments=_grouped_heads,
        options={"is_causal": True, "enable_gqa": True},
        flops=lambda b, h, s, d: 2 * b * h * s * (s + 1) * d,
    ),
    _llm("prefill", "softmax", 256, 128256),
    _llm("decode", "addmm", 2, 14336, 4096, arguments=biased_linear),
    _llm("decode", "cache_attention", 2, 32, 8, 2048, 128),
    _llm("decode", "mm", 2, 4096, 28672, arguments=linear),
    _odd("add", 4099 * 4093),
    _odd("bmm", 3, 1000, 1000, 1000),
    _odd("conv2d", 3, 496, 15, 500, 3),
    _odd("mm", 4095, 4097, 4099),
    _odd("rms_norm", 4099, 3001),
    _odd(_ATTENTION, 4, 48, 1000, 80),
    _odd("softmax", 4099, 3001),
]
