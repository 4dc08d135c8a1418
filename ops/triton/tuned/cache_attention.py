"""Too few queries to fill the GPU: programs share a head's keys, and a second kernel merges."""

import torch
import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.cache_attention import attend
from ops.triton.kernels.indexing import flat_offsets


@triton.jit
def merge_kernel(
    partials,
    log_totals,
    output,
    output_strides,
    shape,
    head_size,
    PARTS: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    parts = tl.program_id(0) * PARTS + tl.arange(0, PARTS)[:, None]
    features = tl.arange(0, BLOCK_D)
    results = tl.load(partials + parts * head_size + features, features[None, :] < head_size)
    logs = tl.load(log_totals + parts)
    weights = tl.where(logs == float("-inf"), 0, tl.exp(logs - tl.max(logs)))
    output += flat_offsets(tl.program_id(0), shape, output_strides)
    # The largest weight is 1, unless no part saw a key.
    result = tl.sum(results * weights, 0) / tl.maximum(tl.sum(weights), 1)
    tl.store(output + features * output_strides[-1], result, features < head_size)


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
    shape, head_size = query.shape[:-1], query.shape[-1]
    parts = spaces.context_parts(query, key_cache)
    partials, log_totals = (
        query.new_empty(*shape, parts, width, dtype=torch.float32) for width in (head_size, 1)
    )
    by_part = partials.movedim(-2, 0), log_totals.movedim(-2, 0)
    attend(query, key_cache, value_cache, starts, ends, *by_part, *scalars, **config)
    sizes = tuple(shape), head_size, parts, config["BLOCK_D"]
    merge_kernel[(shape.numel(),)](partials, log_totals, output, output.stride(), *sizes)
