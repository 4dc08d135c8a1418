"""The dense operators. No block divides the quick sizes."""

import torch
from torch import Tensor

from dslbench.cases import Case, Random, grid

_CUBES = tuple((side,) * 3 for side in (512, 1024, 2048, 4096, 8192))
_MATRICES = grid((1024, 4096), (1024, 4096, 16384))


def _addmm(random: Random, m: int, k: int, n: int) -> tuple[Tensor | float, ...]:
    return random(m, n), random(m, k), random(k, n), random().item(), random().item()


def _rotary(random: Random, b: int, s: int, h: int, d: int) -> tuple[Tensor, ...]:
    angles = torch.pi * random(s, d // 2)
    return random(b, s, h, d), angles.sin(), angles.cos()


CASES = [
    Case(
        "add",
        lambda random, n: (random(n), random(n)),
        axes="elements",
        flops=lambda n: n,
        full=(4096 * 4096,),
        quick=(98_431,),
    ),
    Case(
        "addmm",
        _addmm,
        axes="M K N",
        flops=lambda m, k, n: 2 * m * k * n,
        full=(4096, 4096, 4096),
        quick=(131, 296, 136),
        sweep=_CUBES,
    ),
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
        "mm",
        lambda random, m, k, n: (random(m, k), random(k, n)),
        axes="M K N",
        flops=lambda m, k, n: 2 * m * k * n,
        full=(4096, 4096, 4096),
        quick=(131, 296, 136),
        sweep=_CUBES,
    ),
    Case(
        "rms_norm",
        lambda random, m, n: (random(m, n),),
        axes="rows columns",
        flops=lambda m, n: 3 * m * n,
        full=(4096, 4096),
        quick=(67, 2311),
        sweep=_MATRICES,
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
    Case(
        "silu",
        lambda random, n: (random(n),),
        axes="elements",
        flops=lambda n: 4 * n,
        full=(4096 * 4096,),
        quick=(98_431,),
    ),
    Case(
        "softmax",
        lambda random, m, n: (random(m, n),),
        axes="rows columns",
        flops=lambda m, n: 5 * m * n,
        full=(4096, 4096),
        quick=(67, 2311),
        sweep=_MATRICES,
    ),
    Case(
        "swiglu",
        lambda random, m, n: (random(m, n), random(m, n)),
        axes="rows columns",
        flops=lambda m, n: 5 * m * n,
        full=(4096, 14336),
        quick=(67, 2311),
        core=False,
    ),
]
