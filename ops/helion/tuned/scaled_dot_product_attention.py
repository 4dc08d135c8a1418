"""Constant sizes and tensor descriptors, and a causal mask only on the diagonal.

A strip beside each tile gives head sizes that are no power of two.
"""

import math

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.helion.spaces import ATTENTION
from ops.helion.tuned.descriptors import DESCRIBED
from ops.toolkit import autotune, capability, spaces


def weigh(scores, peak, total, scale):
    new_peak = torch.maximum(peak, scores.amax(1))
    # A fused multiply-add leaves the peak's rounding in the exponent. Times 1 there is none.
    factor = torch.where(torch.abs(new_peak) * scale < 2.0**24, scale, 1.0)
    weights = torch.exp2(scores * factor.unsqueeze(1) - (new_peak * factor).unsqueeze(1))
    decay = torch.exp2((peak - new_peak) * scale)
    return weights, decay.unsqueeze(1), new_peak, total * decay + weights.sum(1)


def attention_kernel(
    query,
    key,
    value,
    output,
    query_strip,
    key_strip,
    value_strip,
    output_strip,
    scale,
    is_causal: hl.constexpr,
    has_edge: hl.constexpr,
):
    batch_size, heads, group, length, value_size = output.shape
    keys, block = key.size(2), hl.register_block_size(16, key.size(2))
    for rows, member, head, batch in hl.tile(
        [length, group, heads, batch_size], block_size=[None, 1, 1, 1]
    ):
        b, h, g = batch.begin, head.begin, member.begin
        q = query[b, h, g, rows, :]
        peak = hl.full([rows], -torch.inf, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        accumulator = hl.zeros([rows, value_size], dtype=torch.float32)
        if query_strip is not None:
            q_strip = query_strip[b, h, g, rows, :]
            strip = hl.zeros([rows, output_strip.size(4)], dtype=torch.float32)
        edge = min(keys, rows.begin) // block * block if is_causal else keys
        for cols in hl.tile(edge, block_size=block):
            scores = hl.dot(q, key[b, h, cols, :].T, out_dtype=torch.float32)
            if query_strip is not None:
                scores = hl.dot(q_strip, key_strip[b, h, cols, :].T, scores)
            if has_edge:  # Helion masks the sums, but no operand of a product.
                scores = torch.where(cols.index[None, :] < keys, scores, -torch.inf)
            weights, decay, peak, total = weigh(scores, peak, total, scale)
            if query_strip is not None:
                strip = hl.dot(weights.to(q.dtype), value_strip[b, h, cols, :], strip * decay)
            accumulator = hl.dot(weights.to(q.dtype), value[b, h, cols, :], accumulator * decay)
        if is_causal:
            last = rows.index.clamp(max=keys - 1)[:, None]
            for cols in hl.tile(edge, min(keys, rows.end), block_size=block):
                scores = hl.dot(q, key[b, h, cols, :].T, out_dtype=torch.float32)
                if query_strip is not None:
                    scores = hl.dot(q_strip, key_strip[b, h, cols, :].T, scores)
                scores = torch.where(cols.index[None, :] <= last, scores, -torch.inf)
                weights, decay, peak, total = weigh(scores, peak, total, scale)
                if query_strip is not None:
                    strip = hl.dot(weights.to(q.dtype), value_strip[b, h, cols, :], strip * decay)
                accumulator = hl.dot(weights.to(q.dtype), value[b, h, cols, :], accumulator * decay)
        output[b, h, g, rows, :] = accumulator / total[:, None]
        if query_strip is not None:
            output_strip[b, h, g, rows, :] = strip / total[:, None]


def accepts(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    *_: object,
) -> bool:
    sizes = *key.shape[2:], value.shape[3]
    return (
        attn_mask is None
        and 0 < scale <= 1
        and query.itemsize == 2
        and query.shape[2] >= 64
        and min(sizes) >= 16
    )


@autotune(ATTENTION)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    DESCRIBE: int,
    **config: int,
) -> None:
    tensors = query.transpose(2, 3), key, value, output.transpose(2, 3)
    features, strip = spaces.cut_head(query, value)
    tiles = (tensor[..., :features] for tensor in tensors)
    strips = (tensor[..., features:] if strip else None for tensor in tensors)
    options = DESCRIBED if DESCRIBE and capability(query.device) >= (9, 0) else {}
    run(
        attention_kernel,
        *tiles,
        *strips,
        scale * math.log2(math.e),
        is_causal,
        not is_causal and key.shape[2] % config["BLOCK_N"] > 0,
        blocks="NM",
        **options,
        **config,
    )
