"""Sizes are constant where tiles divide them, and only the keys at an edge pay for a mask.

A strip beside each tile gives head sizes that are no power of two.
"""

import math

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.scaled_dot_product_attention import arrangement
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def longest_first(*tensors, arrange, step, **blocks):
    """Causal blocks differ in length, so all heads take them from the end that `step` gives."""

    def reorder(tiles):
        return tiles[:, :, ::step].permute((0, 2, 1, *range(3, tiles.ndim)))

    return tuple(reorder(x) if x.ndim and step else x for x in arrange(*tensors, **blocks))


def with_strips(query, key, value, attn_mask, output, *rest, BLOCK_D, STRIP, **blocks):
    """The tensors come twice: the features of their tiles, and then those of their strips."""
    tiles = arrangement(query, key, value, attn_mask, output, BLOCK_D=BLOCK_D, **blocks)
    *strips, _, output_strip = arrangement(*rest[:3], attn_mask, rest[3], BLOCK_D=STRIP, **blocks)
    return *tiles, *strips, output_strip, *rest[4:]


def application(
    query,
    key,
    value,
    attn_mask,
    output,
    query_strip,
    key_strip,
    value_strip,
    output_strip,
    scale,
    is_causal,
    has_edge,
    has_strip,
):
    q = query
    if has_strip:
        q_strip = query_strip
        strip = ntl.zeros(output_strip.shape, ntl.float32)
    peak = ntl.full((query.shape[0],), float("-inf"), ntl.float32)
    total = ntl.zeros((query.shape[0], 8), ntl.float32)
    accumulator = ntl.zeros(output.shape, ntl.float32)
    if is_causal:
        limits = ntl.minimum(key.source.shape[2], query.offsets(2)[:, None] + 1)
        edge = ntl.min(limits) // key.dtype.shape[0]
        end = ntl.cdiv(ntl.max(limits), key.dtype.shape[0])
    else:
        limits = key.source.shape[2]
        edge, end = key.source.shape[2] // key.dtype.shape[0], key.shape[0]
    for block in range(end):
        scores = ntl.dot(q, ntl.trans(key[block]))
        if has_strip:
            scores = ntl.dot(q_strip, ntl.trans(key_strip[block]), scores)
        if has_edge and block >= edge:
            scores = ntl.where(key[block].offsets(2)[None, :] < limits, scores, float("-inf"))
        new_peak = ntl.maximum(peak, ntl.max(scores, 1))
        # A fused multiply-add leaves the peak's rounding in the exponent. Times 1 there is none.
        factor = ntl.where(ntl.abs(new_peak) * scale < 2.0**24, scale, 1.0)
        weights = ntl.exp2(scores * factor[:, None] - (new_peak * factor)[:, None])
        decay, peak = ntl.exp2((peak - new_peak) * scale)[:, None], new_peak
        # Eight sums to a row, each of which a thread holds whole, so that none waits for another.
        total = total * decay + ntl.sum(weights.reshape(q.shape[0], scores.shape[1] // 8, 8), 1)
        if has_strip:
            strip = ntl.dot(weights.to(q.dtype), value_strip[block], strip * decay)
        accumulator = ntl.dot(weights.to(q.dtype), value[block], accumulator * decay)

    denominator = ntl.sum(total, 1)[:, None]
    output = accumulator / denominator
    if has_strip:
        output_strip = strip / denominator


def accepts(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    softcap: float | None = None,
) -> bool:
    return (
        attn_mask is None
        and softcap is None
        and 0 < scale <= 1
        and query.itemsize == 2
        and query.shape[2] >= 64
    )


@autotune(spaces.CUT_ATTENTION)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    **config: int,
) -> None:
    features, strip = spaces.cut_head(query, value)
    tiles = [tensor[..., :features] for tensor in (query, key, value, output)]
    strips = [tensor[..., features:] for tensor in (query, key, value, output)] if strip else tiles
    has_edge = is_causal or key.shape[2] % config["BLOCK_N"] != 0
    scalars = scale * math.log2(math.e), is_causal, has_edge, strip > 0
    # Each constant length is compiled anew, which only pays where the tiles divide it.
    ragged = {length for length in (query.shape[2], key.shape[2]) if length % 128}
    static = {size for tensor in (*tiles, *strips) for size in tensor.shape} - ragged
    options: dict = {"arrange": with_strips, "step": -is_causal}
    options |= config | {"BLOCK_D": features, "STRIP": strip or features}
    arguments = *tiles[:3], attn_mask, tiles[3], *strips, *scalars
    run(longest_first, application, *arguments, static=static, hinted=True, **options)
