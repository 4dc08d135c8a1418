"""The dense operators. No block divides the quick sizes."""

from collections.abc import Callable
from typing import Any

import torch
from torch import Tensor

from dslbench.cases.case import Case, Random, grid

_CUBES = tuple((side,) * 3 for side in (512, 1024, 2048, 4096, 8192))
_MATRICES = grid((1024, 4096), (1024, 4096, 16384))


def _addmm(random: Random, m: int, k: int, n: int) -> tuple[Tensor | float, ...]:
    return random(m, n), random(m, k), random(k, n), random().item(), random().item()


def _rotary(random: Random, b: int, s: int, h: int, d: int) -> tuple[Tensor, ...]:
    angles = torch.pi * random(s, d // 2)
    return random(b, s, h, d), angles.sin(), angles.cos()


def _elementwise(operator: str, inputs: int, flops: int) -> Case:
    def arguments(random: Random, n: int) -> tuple[Tensor, ...]:
        return tuple(random(n) for _ in range(inputs))

    return Case(operator, arguments, "elements", lambda n: flops * n, (4096 * 4096,), (98_431,))


def _rows(operator: str, inputs: int, flops: int, columns: int = 4096, **rest: Any) -> Case:
    def arguments(random: Random, m: int, n: int) -> tuple[Tensor, ...]:
        return tuple(random(m, n) for _ in range(inputs))

    shapes = (4096, columns), (67, 2311)
    return Case(operator, arguments, "rows columns", lambda m, n: flops * m * n, *shapes, **rest)


def _product(operator: str, arguments: Callable[..., tuple[Any, ...]]) -> Case:
    shapes = (4096, 4096, 4096), (131, 296, 136)
    return Case(operator, arguments, "M K N", lambda m, k, n: 2 * m * k * n, *shapes, sweep=_CUBES)


CASES = [
    _elementwise("add", inputs=2, flops=1),
    _elementwise("silu", inputs=1, flops=4),
    _rows("rms_norm", inputs=1, flops=3, sweep=_MATRICES),
    _rows("softmax", inputs=1, flops=5, sweep=_MATRICES),
    _rows("swiglu", inputs=2, flops=5, columns=14336, core=False),
    _product("addmm", _addmm),
    _product("mm", lambda random, m, k, n: (random(m, k), random(k, n))),
    Case(
        "bmm",
        lambda random, b, m, k, n: (random(b, m, k), random(b, k, n)),
        axes="batch M K N",
        flops=lambda b, m, k, n: 2 * b * m * k * n,
        full=(4, 2048, 2048, 2048),
        quick=(2, 131, 296, 136),
    ),
    Case(
        "conv2d",
        lambda random, n, c, side, k, r: (random(n, c, side, side), random(k, c, r, r)),
        axes="batch channels side filters window",
        flops=lambda n, c, side, k, r: 2 * n * (side - r + 1) ** 2 * k * c * r * r,
        full=(4, 512, 14, 512, 3),
        quick=(2, 48, 11, 24, 3),
    ),
    Case(
        "max_pool2d",
        lambda random, n, c, side, r: (random(n, c, side, side), r, 2, r // 2),
        axes="batch channels side window",
        flops=lambda n, c, side, r: n * c * (side // 2) ** 2 * r * r,
        full=(32, 64, 112, 3),
        quick=(2, 7, 37, 3),
        core=False,
    ),
    Case(
        "rotary_position_embedding",
        _rotary,
        axes="batch sequence heads dimension",
        flops=lambda b, s, h, d: 3 * b * s * h * d,
        full=(4, 1024, 48, 64),
        quick=(2, 67, 6, 48),
    ),
    Case(
        "scaled_dot_product_attention",
        lambda random, *shape: (random(*shape), random(*shape), random(*shape)),
        axes="batch heads sequence dimension",
        flops=lambda b, h, s, d: 4 * b * h * s * s * d,
        full=(4, 48, 1024, 64),
        quick=(2, 3, 131, 48),
        sweep=grid((2,), (16,), (512, 1024, 2048, 4096), (64, 128)),
        stacked_roundings=(torch.bfloat16,),
    ),
]
