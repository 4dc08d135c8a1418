"""Even and skewed choices of experts, and inputs for which a router makes exactly those."""

import torch
from torch import Tensor

from dslbench.experiments.moe import Block


def choose_experts(block: Block, tokens: int, crowded: int) -> Tensor:
    """(tokens, topk). One expert gets `crowded` rows, if any, and the others share the rest evenly.

    No token names an expert twice, unless `crowded` exceeds the tokens.
    """
    rows = tokens * block.topk
    taken = (torch.arange(rows) < crowded).view(block.topk, tokens).T
    first = int(crowded > 0)
    experts = torch.zeros(tokens, block.topk, dtype=torch.int64)
    experts[~taken] = first + torch.arange(rows - crowded) % (block.experts - first)
    # In the middle, so that no order of the programs happens to suit it.
    return ((experts + block.experts // 2) % block.experts)[torch.randperm(tokens)]


def steer(x: Tensor, experts: Tensor, count: int) -> Tensor:
    """Write logits into the first features of `x`, and return a router weight that reads them.

    They are exact in every dtype. A rounded logit could change a choice, and so the whole result.
    """
    logits = x[:, :count].uniform_(-2, -1)
    logits.scatter_(1, experts, -logits.gather(1, experts))
    return torch.eye(count, x.shape[1], dtype=x.dtype, device=x.device)
