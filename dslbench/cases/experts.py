"""The grouped product on sorted rows, at the first weights of Qwen3-30B-A3B with 1024 tokens."""

import torch
from torch import Tensor

from dslbench.cases.case import Case, Random


def _sorted_rows(random: Random, m: int, k: int, n: int, experts: int) -> tuple[Tensor, ...]:
    """Each row goes to a random expert."""
    chosen = random(m, experts).float().argmax(1, keepdim=True)
    group_sizes = (chosen == torch.arange(experts, device=chosen.device)).sum(0)
    return random(m, k), random(experts, n, k), group_sizes


CASES = [
    Case(
        "grouped_gemm",
        _sorted_rows,
        axes="rows inputs outputs experts",
        flops=lambda m, k, n, experts: 2 * m * k * n,
        full=(8192, 2048, 1536, 128),
        quick=(150, 72, 136, 3),
        dtype="bfloat16",
        core=False,
    )
]
