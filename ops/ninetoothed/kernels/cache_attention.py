import ninetoothed.language as ntl
import torch
from ninetoothed.language import libdevice
from torch import Tensor

from ops.ninetoothed.kernels.gathering import arrange_source
from ops.ninetoothed.kernels.scaled_dot_product_attention import fold
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune

TAKES = ("softcap",)


def arrangement(
    query,
    key_cache,
    value_cache,
    starts,
    ends,
    outputs,
    log_totals,
    *scalars,
    BLOCK_M,
    BLOCK_N,
    BLOCK_D,
):
    def arrange_queries(tensor, width):
        # A row is one position of one of the heads that share a key head.
        tiles = tensor.flatten(3, 5).tile((1, 1, 1, BLOCK_M, width))
        tiles.dtype = tiles.dtype.squeeze((0, 1, 2))
        return tiles

    query, outputs = arrange_queries(query, BLOCK_D), arrange_queries(outputs, BLOCK_D)
    log_totals = arrange_queries(log_totals, 1)
    caches = (cache.tile((1, 1, BLOCK_N, 1)) for cache in (key_cache, value_cache))
    return query, *caches, *map(arrange_source, (starts, ends)), outputs, log_totals, *scalars


def application(
    query,
    key_cache,
    value_cache,
    starts,
    ends,
    outputs,
    log_totals,
    scale,
    window,
    precision,
    softcap,
    has_cap,
):
    q = query
    batch, head = ntl.cast(query.offsets(1), ntl.int64), ntl.cast(query.offsets(2), ntl.int64)
    features = query.offsets(5)[None, :]

    capacity = key_cache.source.shape[2]
    start = ntl.minimum(ntl.maximum(starts.source[batch], 0), capacity).to(ntl.int32)
    end = ntl.minimum(ntl.maximum(ends.source[batch], 0), capacity).to(ntl.int32)
    tokens = ntl.cast(query.offsets(3), ntl.int32)
    lasts = ntl.minimum(end - query.source.shape[3] + tokens, end - 1)[:, None]
    firsts = ntl.maximum(start, lasts - window + 1)
    share = ntl.cdiv(ntl.maximum(ntl.max(lasts) + 1 - ntl.min(firsts), 0), query.source.shape[0])
    low = ntl.min(firsts) + query.offsets(0) * share
    high = ntl.minimum(low + share, ntl.max(lasts) + 1)

    peak = ntl.full((query.shape[0],), float("-inf"), ntl.float32)
    total = ntl.zeros_like(peak)
    accumulator = ntl.zeros(query.shape, ntl.float32)
    for first in range(low, high, key_cache.shape[2]):
        cols = first + ntl.arange(0, key_cache.shape[2])
        present = ntl.where(cols < high, cols, -1).to(ntl.int64)[:, None]
        k = key_cache.source[batch, head, present, features]
        v = value_cache.source[batch, head, present, features]
        scores = ntl.dot(q, ntl.trans(k), input_precision=precision) * scale
        if has_cap:
            scores = softcap * libdevice.tanh(scores * (1 / softcap))
        visible = (cols[None, :] >= firsts) & (cols[None, :] <= ntl.minimum(lasts, high - 1))
        scores = ntl.where(visible, scores, float("-inf"))
        accumulator, peak, total = fold(scores, v, accumulator, peak, total, precision)

    outputs = accumulator / ntl.where(total == 0, 1, total)[:, None]
    log_totals = (peak + ntl.log(total))[:, None]


def attend(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    outputs: Tensor,
    log_totals: Tensor,
    scale,
    window,
    precision,
    softcap=None,
    /,
    **config,
) -> None:
    """Each of `outputs` gets the attention over an equal part of the keys.

    `log_totals` gets the logarithms of the softmax's denominators, by which parts can be merged.
    """
    tensors = query.expand_as(outputs), key_cache, value_cache, starts, ends, outputs, log_totals
    scalars = scale, window, precision, softcap, softcap is not None
    run(arrangement, application, *tensors, *scalars, **config)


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
    one_part = output[None], output.new_empty(1, *output.shape[:-1], 1, dtype=torch.float32)
    attend(query, key_cache, value_cache, starts, ends, *one_part, *scalars, **config)
