"""Too few queries to fill the GPU: programs share a head's keys, and a second kernel merges."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.cache_attention import attend
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def merge_kernel(partials, log_totals, output):
    for member, token, head, batch in hl.grid(
        [output.size(3), output.size(2), output.size(1), output.size(0)]
    ):
        logs = log_totals[:, batch, head, token * output.size(3) + member]
        weights = torch.where(logs == -torch.inf, 0, torch.exp(logs - logs.amax(0)))
        result = (partials[:, batch, head, token, member, :] * weights[:, None]).sum(0)
        # The largest weight is 1, unless no part saw a key.
        output[batch, head, token, member, :] = result / weights.sum(0).clamp(min=1)


def accepts(query: Tensor, key_cache: Tensor, *_: object) -> bool:
    return spaces.context_parts(query, key_cache) > 1


@autotune(spaces.ATTENTION)
def launch(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    output: Tensor,
    *scalars: float | str,
    **config: int,
) -> None:
    parts = spaces.context_parts(query, key_cache)
    partials = query.new_empty(parts, *query.shape, dtype=torch.float32)
    log_totals = attend((query, key_cache, value_cache, starts, ends), partials, scalars, **config)
    run(merge_kernel, partials, log_totals, output, blocks="")
