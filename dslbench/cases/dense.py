"""The dense operators. No block divides the quick sizes."""

import torch
from torch import Tensor

from dslbench.cases import Case, Random


def _addmm(random: Random, m: int, k: int, n: int) -> tuple[Tensor | float, ...]:
    return random(m, n), random(m, k), random(k, n), random().item(), random().item()


def _rotary(random: Random, b: int, s: int, h: int, d: int) -> tuple[Tensor, ...]:
    angles = torch.pi * random(s, d // 2)
    return random(b, s, h, d), angles.sin(), angles.cos()


CASES = [
    Case(
        "add",
        lambda random, n: (random(n), random(n)),
        flops=lambda n: n,
        full=(4096 * 4096,),
        quick=(98_431,),
    ),
    Case(
        "addmm",
        _addmm,
        flops=lambda m, k, n: 2 * m * k * n,
        full=(4096, 4096, 4096),
        quick=(131, 296, 136),
    ),
    Case(
        "bmm",
        lambda random, b, m, k, n: (random(b, m, k), random(b, k, n)),
        flops=lambda b, m, k, n: 2 * b * m * k * n,
        full=(4, 2048, 2048, 2048),
        quick=(2, 131, 296, 136),
    ),
    Case(
        "conv2d",
        lambda random, n, c, side, k, r: (random(n, c, side, side), random(k, c, r, r)),
        flops=lambda n, c, side, k, r: 2 * n * (side - r + 1) ** 2 * k * c * r * r,
        full=(4, 512, 14, 512, 3),
        quick=(2, 48, 11, 24, 3),
    ),
    Case(
        "mm",
        lambda random, m, k, n: (random(m, k), random(k, n)),
        flops=lambda m, k, n: 2 * m * k * n,
        full=(4096, 4096, 4096),
        quick=(131, 296, 136),
    ),
    Case(
        "rms_norm",
        lambda random, m, n: (random(m, n),),
        flops=lambda m, n: 3 * m * n,
        full=(4096, 4096),
        quick=(67, 2311),
    ),
    Case(
        "rotary_position_embedding",
        _rotary,
        flops=lambda b, s, h, d: 3 * b * s * h * d,
        full=(4, 1024, 48, 64),
        quick=(2, 67, 6, 48),
    ),
    Case(
        "scaled_dot_product_attention",
        lambda random, *shape: (random(*shape), random(*shape), random(*shape)),
        flops=lambda b, h, s, d: 4 * b * h * s * s * d,
        full=(4, 48, 1024, 64),
        quick=(2, 3, 131, 48),
        stacked_roundings=(torch.bfloat16,),
    ),
    Case(
        "silu",
        lambda random, n: (random(n),),
        flops=lambda n: 4 * n,
        full=(4096 * 4096,),
        quick=(98_431,),
    ),
    Case(
        "softmax",
        lambda random, m, n: (random(m, n),),
        flops=lambda m, n: 5 * m * n,
        full=(4096, 4096),
        quick=(67, 2311),
    ),
    Case(
        "swiglu",
        lambda random, m, n: (random(m, n), random(m, n)),
        flops=lambda m, n: 5 * m * n,
        full=(4096, 14336),
        quick=(67, 2311),
        core=False,
    ),
]
