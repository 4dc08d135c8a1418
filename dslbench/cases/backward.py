"""The backward passes, on the inputs of the forward ones.

`touched` counts what any backward must move: the incoming gradients, the least that it needs of the
forward pass, and its results.
"""

import dataclasses
import math
from collections.abc import Callable
from typing import Any

from torch import Tensor

from dslbench.cases import dense, experts, norms, other_sizes
from dslbench.cases.case import Case, Random
from dslbench.results.names import BACKWARD, PAPER

_FILES = (dense, experts, norms, other_sizes)
_FORWARD = {(case.operator, case.size): case for file in _FILES for case in file.CASES}
_ATTENTION, _ROTARY = "scaled_dot_product_attention", "rotary_position_embedding"


def _backward(
    operator: str, work: float, touched: Callable[..., int], size: str = PAPER, **changes: Any
) -> Case:
    """It takes `work` times the forward's arithmetic."""
    forward = _FORWARD[operator, size]
    changes["flops"] = lambda *shape: round(work * forward.flops(*shape))
    return dataclasses.replace(forward, direction=BACKWARD, touched=touched, core=False, **changes)


def _biased(random: Random, n: int) -> tuple[Tensor, ...]:
    """A square and a row, since without a broadcast the backward of a sum has nothing to do."""
    return random(math.isqrt(n), math.isqrt(n)), random(math.isqrt(n))


CASES = [
    _backward("add", 1, lambda n: math.isqrt(n) * (math.isqrt(n) + 1), arguments=_biased),
    _backward("addmm", 2, lambda m, k, n: 2 * (m * n + m * k + k * n)),
    _backward("bmm", 2, lambda b, m, k, n: b * (m * n + 2 * m * k + 2 * k * n)),
    # The input and the residual have one and the same gradient.
    _backward("fused_add_rms_norm", 2, lambda b, s, n: (4 * b * s + 2) * n),
    _backward("grouped_gemm", 2, lambda m, k, n, e: m * n + 2 * m * k + 2 * e * k * n),
    _backward("mm", 2, lambda m, k, n: m * n + 2 * m * k + 2 * k * n),
    _backward("poly_norm", 2, lambda b, s, n: 3 * b * s * n),
    _backward("rms_norm", 3, lambda m, n: (3 * m + 2) * n, arguments=other_sizes.weighted_rows),
    _backward(_ROTARY, 1, lambda b, s, h, d: (2 * b * h + 1) * s * d, constant=(1, 2)),
    # Five products to the forward's two, as the field counts. Our kernels make two of them twice.
    _backward(_ATTENTION, 2.5, lambda b, h, s, d: 8 * b * h * s * d, flash=True),
    _backward(_ATTENTION, 2.5, lambda b, h, s, d: 5 * b * h * s * d, "prefill", flash=True),
    _backward("silu", 2, lambda n: 3 * n),
    _backward("softmax", 0.8, lambda m, n: 3 * m * n),
    _backward("swiglu", 2, lambda m, n: 5 * m * n),
]
