"""The two steps of a mixture-of-experts block, as functions of a backend and the weights.

Choosing, sorting and counting the experts is PyTorch's on every backend, and so is the sigmoid.
"""

from typing import Any

import torch
from torch import Tensor

from ops import Backend

ROUTERS = ("softmax", "sigmoid")
OPERATORS = ("linear", "softmax", "grouped_gemm", "swiglu")


def route(
    backend: Backend, logits: Tensor, topk: int, router: str, renormalize: bool
) -> tuple[Tensor, Tensor]:
    """Each token's weights and its experts, both (tokens, topk)."""
    scores = logits.float()
    top, experts = scores.topk(topk)
    if router == "sigmoid" and renormalize:
        # Through the logarithms, since the sigmoids may all round to zero.
        weights = backend.softmax(torch.nn.functional.logsigmoid(top))
    elif router == "sigmoid":
        weights = top.sigmoid()
    elif renormalize:
        weights = backend.softmax(top)
    else:
        weights = backend.softmax(scores).gather(1, experts)
    return weights.to(logits.dtype), experts


def sort_rows(experts: Tensor, count: int) -> tuple[Tensor, Tensor]:
    """`grouped_gemm`'s `group_sizes` and `gather_indices`. `bincount` would wait for the GPU."""
    slots = experts.flatten()
    group_sizes = slots.new_zeros(count).index_add_(0, slots, torch.ones_like(slots))
    return group_sizes, slots.argsort(stable=True)


def mix(
    backend: Backend,
    x: Tensor,
    gate_up_weight: Tensor,
    down_weight: Tensor,
    weights: Tensor,
    experts: Tensor,
    weight_before: bool = False,
    **gate_options: Any,
) -> Tensor:
    """The weighted sum of each token's experts."""
    routing, topk = sort_rows(experts, len(down_weight)), experts.shape[1]
    before, after = (weights, None) if weight_before else (None, weights)
    gate, up = backend.grouped_gemm(
        x, gate_up_weight, *routing, topk=topk, permute_x=True, topk_weights=before
    ).chunk(2, dim=1)
    hidden = backend.swiglu(up, gate, **gate_options)
    return backend.grouped_gemm(
        hidden, down_weight, *routing, topk=topk, permute_y=True, topk_weights=after, sum_topk=True
    )
