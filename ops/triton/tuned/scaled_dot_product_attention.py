"""Tensor descriptors move the tiles, and only the keys at an edge pay for a mask.

A strip beside each tile gives head sizes that are no power of two.
"""

import math
from collections.abc import Iterator

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ops.shared.spaces import cut_head
from ops.shared.tuning import autotune
from ops.shared.views.layout import fits_int32
from ops.triton import spaces
from ops.triton.tuned.descriptors import describable


@triton.jit
def locate(heads, blocks, is_causal: tl.constexpr):
    """Causal blocks differ in length, so all heads take their longest first."""
    batch, place = tl.program_id(0) // (heads * blocks), tl.program_id(0) % (heads * blocks)
    head = place % heads if is_causal else place // blocks
    return batch, head, place // heads if is_causal else place % blocks


@triton.jit
def pointers(tensor, strides, corner, ROWS: tl.constexpr, COLS: tl.constexpr):
    for dim in tl.static_range(len(corner) - 1):
        tensor += corner[dim] * strides[dim]
    return tensor + (tl.arange(0, ROWS)[:, None] * strides[-2] + tl.arange(0, COLS))


@triton.jit
def load(source, strides, corner, ROWS: tl.constexpr, COLS: tl.constexpr):
    """`source` is a tensor with `strides`, or else a descriptor."""
    if strides is None:
        tile = source.load(corner).reshape(ROWS, COLS)
    else:
        tile = tl.load(pointers(source, strides, corner, ROWS, COLS))
    return tile


@triton.jit
def store(target, strides, corner, tile):
    if strides is None:
        target.store(corner, tile.reshape(target.block_shape))
    else:
        tl.store(pointers(target, strides, corner, tile.shape[0], tile.shape[1]), tile)


@triton.jit
def add_values(accumulator, weights, decay, value, strides, corner):
    v = load(value, strides, corner, weights.shape[1], accumulator.shape[1])
    return tl.dot(weights.to(v.dtype), v, accumulator * decay)


@triton.jit
def attention_kernel(
    query,
    key,
    value,
    output,
    query_strip,
    key_strip,
    value_strip,
    output_strip,
    strides,
    heads,
    group,
    length,
    keys,
    scale,
    is_causal: tl.constexpr,
    has_edge: tl.constexpr,
    LAG: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
    STRIP: tl.constexpr,
):
    blocks = tl.cdiv(length, BLOCK_M)
    batch, query_head, block = locate(heads * group, blocks, is_causal)
    head, row = query_head // group, (blocks - 1 - block) * BLOCK_M
    corner = batch, head, query_head % group, row, 0
    q = load(query, strides[0], corner, BLOCK_M, BLOCK_D)
    if STRIP:
        q_strip = load(query_strip, None, corner, BLOCK_M, STRIP)
        strip = tl.zeros((BLOCK_M, STRIP), tl.float32)

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M, 8), tl.float32)
    accumulator = tl.zeros((BLOCK_M, BLOCK_D), tl.float32)
    weights, decay = tl.zeros((BLOCK_M, BLOCK_N), tl.float32), tl.zeros((BLOCK_M, 1), tl.float32)
    limits = tl.minimum(keys, row + tl.arange(1, BLOCK_M + 1)[:, None]) if is_causal else keys
    edge = (tl.minimum(keys, row) if is_causal else keys) // BLOCK_N * BLOCK_N
    end = tl.minimum(keys, row + BLOCK_M) if is_causal else keys
    for start in range(0, end, BLOCK_N):
        here = batch, head, start, 0
        scores = tl.dot(q, load(key, strides[1], here, BLOCK_N, BLOCK_D).T)
        if STRIP:
            scores = tl.dot(q_strip, load(key_strip, None, here, BLOCK_N, STRIP).T, scores)
        if LAG:  # The last block's values, while the exponentials of this one are taken.
            before = batch, head, start - BLOCK_N, 0
            accumulator = add_values(accumulator, weights, decay, value, strides[2], before)
        if has_edge and start >= edge:
            cols = start + tl.arange(0, BLOCK_N)[None, :]
            scores = tl.where(cols < limits, scores, float("-inf"))
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        # A fused multiply-add leaves the peak's rounding in the exponent. Times 1 there is none.
        factor = tl.where(tl.abs(new_peak) * scale < 2.0**24, scale, 1.0)
        weights = tl.exp2(scores * factor[:, None] - (new_peak * factor)[:, None])
        decay, peak = tl.exp2((peak - new_peak) * scale)[:, None], new_peak
        # Eight sums to a row, each of which a thread holds whole, so that none waits for another.
        total = total * decay + tl.sum(weights.reshape(BLOCK_M, BLOCK_N // 8, 8), 1)
        if STRIP:
            strip = add_values(strip, weights, decay, value_strip, None, here)
        if not LAG:
            accumulator = add_values(accumulator, weights, decay, value, strides[2], here)
    if LAG:
        last = batch, head, (end - 1) // BLOCK_N * BLOCK_N, 0
        accumulator = add_values(accumulator, weights, decay, value, strides[2], last)

    denominator = tl.sum(total, 1)[:, None]
    store(output, strides[3], corner, (accumulator / denominator).to(q.dtype))
    if STRIP:
        store(output_strip, None, corner, (strip / denominator).to(q.dtype))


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
        and query.shape[2] >= 64
        and describable(query, key, value, output)
    )


@autotune(spaces.ATTENTION)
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
    batch, heads, length, group, _ = query.shape
    keys = key.shape[2]
    rows, cols, (features, strip) = config["BLOCK_M"], config["BLOCK_N"], cut_head(query, value)
    has_edge = is_causal or keys % cols != 0
    tensors = query.transpose(2, 3), key, value, output.transpose(2, 3)
    # For small tiles that need no mask, a descriptor's barriers cost more than it saves.
    whole_heads = key.shape[3] == value.shape[3] == features
    unmasked = whole_heads and not (has_edge or config["LAG"] or length % rows)
    direct = unmasked and cols * features <= 4096 and fits_int32(*tensors)

    def describe(first: int, width: int) -> Iterator[TensorDescriptor]:
        blocks = [1, 1, 1, rows, width], [1, 1, cols, width]
        views = (tensor[..., first:] for tensor in tensors)
        return map(TensorDescriptor.from_tensor, views, blocks + blocks[::-1])

    attention_kernel[(batch * heads * group * triton.cdiv(length, rows),)](
        *(tensors if direct else describe(0, features)),
        *(describe(features, strip) if strip else [None] * 4),
        tuple(tensor.stride() if direct else None for tensor in tensors),
        heads,
        group,
        length,
        keys,
        scale * math.log2(math.e),
        is_causal,
        has_edge,
        **config | {"BLOCK_D": features, "STRIP": strip},
    )
