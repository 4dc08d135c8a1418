"""Too few queries to fill the GPU: blocks share a head's keys, and a second kernel merges."""

import tilelang.language as T
import torch
from torch import Tensor

from ops.tilelang.kernels.cache_attention import cache_attention
from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import split
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import decoding
from ops.toolkit import autotune


@jit(
    partials="PARTS batch H length G D",
    log_totals="PARTS batch H length G",
    output="batch H length G D",
)
def merge(partials: T.Tensor, log_totals: T.Tensor, output: T.Tensor):
    PARTS, batch, H, length, G, D = partials.shape
    with T.Kernel(batch * H * length * G, threads=128) as block:
        head, token = split(block // G, length)
        at = head // H, head % H, token, block % G
        wait_for_inputs()
        for d in T.Parallel(D):
            peak = T.alloc_var(T.float32, init=T.min_value(T.float32))
            total = T.alloc_var(T.float32, init=0)
            result = T.alloc_var(T.float32, init=0)
            for part in T.unroll(PARTS):
                peak = T.max(peak, log_totals[part, *at])
            for part in T.unroll(PARTS):
                weight = T.__exp(log_totals[part, *at] - peak)
                total += weight
                result += weight * partials[part, *at, d]
            # The largest weight is 1, unless no part saw a key.
            output[*at, d] = result / T.max(total, 1)


def accepts(query: Tensor, key_cache: Tensor, *_: object) -> bool:
    return decoding.context_parts(query, key_cache) > 1


@autotune(decoding.ATTENTION)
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
    shape = decoding.context_parts(query, key_cache), *query.shape
    partials, log_totals = (query.new_empty(s, dtype=torch.float32) for s in (shape, shape[:-1]))
    cache_attention(
        query, key_cache, value_cache, starts, ends, partials, log_totals, *scalars, **config
    )
    merge(partials, log_totals, output)
