import ninetoothed.language as ntl
from ninetoothed.language import libdevice
from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune

TAKES = ("softcap",)


def arrangement(query, key, value, attn_mask, output, *scalars, BLOCK_M, BLOCK_N, BLOCK_D):
    def arrange_queries(tensor, width):
        # A row is one position of one of the heads that share a key head.
        tiles = tensor.flatten(2, 4).tile((1, 1, BLOCK_M, width))
        tiles.dtype = tiles.dtype.squeeze((0, 1))
        return tiles

    def arrange_keys(tensor):
        tiles = tensor.tile((1, 1, BLOCK_N, BLOCK_D))
        tiles.dtype = tiles.dtype.squeeze((0, 1))
        tiles = tiles.tile((1, 1, -1, 1)).expand((-1, -1, query.shape[2], -1))
        tiles.dtype = tiles.dtype.squeeze((0, 1, 3))
        return tiles

    query, output = arrange_queries(query, BLOCK_D), arrange_queries(output, BLOCK_D)
    if attn_mask.ndim:
        attn_mask = arrange_queries(attn_mask, BLOCK_N).tile((1, 1, 1, -1))
        attn_mask.dtype = attn_mask.dtype.squeeze((0, 1, 2))
    return query, arrange_keys(key), arrange_keys(value), attn_mask, output, *scalars


def fold(scores, v, accumulator, peak, total, precision):
    """A step of the online softmax: take one block of keys into the running results."""
    new_peak = ntl.maximum(peak, ntl.max(scores, 1))
    shift = ntl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
    weights = ntl.exp(scores - shift[:, None])
    decay = ntl.exp(peak - shift)
    result = ntl.dot(
        weights.to(v.dtype), v, accumulator * decay[:, None], input_precision=precision
    )
    return result, new_peak, total * decay + ntl.sum(weights, 1)


def application(
    query, key, value, attn_mask, output, scale, is_causal, has_mask, precision, softcap, has_cap
):
    q = query
    positions = query.offsets(2)[:, None]
    keys = key.source.shape[2]

    peak = ntl.full((query.shape[0],), float("-inf"), ntl.float32)
    total = ntl.zeros_like(peak)
    accumulator = ntl.zeros(output.shape, ntl.float32)
    end = ntl.minimum(keys, ntl.max(positions) + 1) if is_causal else keys
    for block in range(ntl.cdiv(end, key.dtype.shape[0])):
        cols = key[block].offsets(2)[None, :]
        scores = ntl.dot(q, ntl.trans(key[block]), input_precision=precision) * scale
        if has_cap:
            scores = softcap * libdevice.tanh(scores * (1 / softcap))
        visible = cols < keys
        if is_causal:
            visible &= cols <= positions
        if has_mask:
            given = attn_mask[block]
            if given.dtype == ntl.int1:
                visible &= given
            else:
                scores += given
        scores = ntl.where(visible, scores, float("-inf"))
        v = value[block]
        accumulator, peak, total = fold(scores, v, accumulator, peak, total, precision)

    output = accumulator / ntl.where(total == 0, 1, total)[:, None]


@autotune(spaces.ATTENTION)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    softcap: float | None = None,
    **config: int,
) -> None:
    tensors = query, key, value, attn_mask, output
    scalars = scale, is_causal, attn_mask is not None, precision, softcap, softcap is not None
    run(arrangement, application, *tensors, *scalars, **config)
