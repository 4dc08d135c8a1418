"""Few queries get constant sizes. If they cannot fill the GPU, programs share a head's keys."""

import ninetoothed.language as ntl
import torch
from torch import Tensor

from ops.ninetoothed.kernels import cache_attention
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def merge_arrangement(partials, log_totals, output, PARTS, BLOCK_D):
    blocks = (partials, PARTS, BLOCK_D), (log_totals, PARTS, 1), (output, 1, BLOCK_D)
    return tuple(tensor.flatten(end_dim=4).tile((1, *block)) for tensor, *block in blocks)


def merge_application(partials, log_totals, output):
    results, logs = partials, log_totals
    weights = ntl.where(logs == float("-inf"), 0, ntl.exp(logs - ntl.max(logs)))
    # The largest weight is 1, unless no part saw a key.
    output = ntl.sum(results * weights, 1, keep_dims=True) / ntl.maximum(ntl.sum(weights), 1)


def accepts(query: Tensor, key_cache: Tensor, *_: object) -> bool:
    return query.shape[2] == 1 or spaces.context_parts(query, key_cache) > 1


@autotune(spaces.CACHE_ATTENTION)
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
    shape, head_size = query.shape[:-1], query.shape[-1]
    parts = spaces.context_parts(query, key_cache)
    static = {*query.shape, parts, 1}  # It spares the divisions that find a program's tiles.
    context = key_cache, value_cache, starts, ends
    if parts == 1:
        cache_attention.launch(query, *context, output, *scalars, static=static, **config)
        return
    partials, log_totals = (
        query.new_empty(*shape, parts, width, dtype=torch.float32) for width in (head_size, 1)
    )
    by_part = partials.movedim(-2, 0), log_totals.movedim(-2, 0)
    cache_attention.attend(query, *context, *by_part, *scalars, static=static, **config)
    blocks = {"PARTS": parts, "BLOCK_D": config["BLOCK_D"], "num_warps": 4, "num_stages": 1}
    tensors = partials, log_totals, output.unsqueeze(-2)
    run(merge_arrangement, merge_application, *tensors, static=static, **blocks)
