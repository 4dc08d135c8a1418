"""The norm family, in bfloat16 over (batch, sequence, dimension)."""

from collections.abc import Callable

from torch import Tensor

from dslbench.cases.case import Case, Random, grid


def _norm(operator: str, arguments: Callable[..., tuple[Tensor, ...]], flops: int) -> Case:
    return Case(
        operator,
        arguments,
        axes="batch sequence dimension",
        flops=lambda b, s, n: flops * b * s * n,
        full=(4, 2048, 4096),
        quick=(2, 33, 2311),
        sweep=grid((1, 4), (1024, 4096), (2048, 4096, 8192)),
        options={"eps": 1e-6},
        dtype="bfloat16",
        core=False,
    )


def _fused_add(random: Random, *shape: int) -> tuple[Tensor, ...]:
    return random(*shape), random(*shape), random(shape[-1])


CASES = [
    _norm("fused_add_rms_norm", _fused_add, flops=5),
    _norm("poly_norm", lambda random, *shape: (random(*shape), random(3), random(1)), flops=13),
]
