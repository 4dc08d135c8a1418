"""Tensor descriptors move the tiles, and only the keys at an edge pay for a mask."""

import math

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.layout import fits_int32
from ops.triton.tuned.descriptors import describable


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
def attend(
    q,
    key,
    value,
    strides,
    accumulator,
    peak,
    total,
    batch,
    head,
    first,
    end,
    limits,
    scale,
    BLOCK_N: tl.constexpr,
):
    """Fold the keys from `first` to `end` in. Given `limits`, a row sees those below its own."""
    for start in range(first, end, BLOCK_N):
        k = load(key, strides[1], (batch, head, start, 0), BLOCK_N, q.shape[1])
        scores = tl.dot(q, tl.trans(k))
        if limits is not None:
            scores = tl.where(
                start + tl.arange(0, BLOCK_N)[None, :] < limits, scores, float("-inf")
            )
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        # A fused multiply-add leaves the peak's rounding in the exponent. Times 1 there is none.
        factor = tl.where(tl.abs(new_peak) * scale < 2.0**24, scale, 1.0)
        weights = tl.exp2(scores * factor[:, None] - (new_peak * factor)[:, None])
        decay = tl.exp2((peak - new_peak) * scale)
        # Eight sums to a row, each of which a thread holds whole, so that none waits for another.
        total = total * decay[:, None] + tl.sum(weights.reshape(q.shape[0], BLOCK_N // 8, 8), 1)
        v = load(value, strides[2], (batch, head, start, 0), BLOCK_N, q.shape[1])
        accumulator = tl.dot(weights.to(v.dtype), v, accumulator * decay[:, None])
        peak = new_peak
    return accumulator, peak, total


@triton.jit
def attention_kernel(
    query,
    key,
    value,
    output,
    strides,
    heads,
    group,
    length,
    keys,
    scale,
    is_causal: tl.constexpr,
    has_edge: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    blocks = tl.cdiv(length, BLOCK_M)
    row = (blocks - 1 - tl.program_id(0) % blocks) * BLOCK_M  # The longest causal rows go first.
    member, flat_head = tl.program_id(0) // blocks % group, tl.program_id(0) // blocks // group
    batch, head = flat_head // heads, flat_head % heads
    corner = batch, head, member, row, 0
    q = load(query, strides[0], corner, BLOCK_M, BLOCK_D)

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M, 8), tl.float32)
    accumulator = tl.zeros((BLOCK_M, BLOCK_D), tl.float32)
    edge = (tl.minimum(keys, row) if is_causal else keys) // BLOCK_N * BLOCK_N
    accumulator, peak, total = attend(
        q, key, value, strides, accumulator, peak, total, batch, head, 0, edge, None, scale, BLOCK_N
    )
    if has_edge:
        limits = tl.minimum(keys, row + tl.arange(1, BLOCK_M + 1)[:, None]) if is_causal else keys
        end = tl.minimum(keys, row + BLOCK_M) if is_causal else keys
        accumulator, peak, total = attend(
            q,
            key,
            value,
            strides,
            accumulator,
            peak,
            total,
            batch,
            head,
            edge,
            end,
            limits,
            scale,
            BLOCK_N,
        )
    result = (accumulator / tl.sum(total, 1)[:, None]).to(q.dtype)
    if strides[3] is None:
        output.store(corner, result.reshape(1, 1, 1, BLOCK_M, BLOCK_D))
    else:
        tl.store(pointers(output, strides[3], corner, BLOCK_M, BLOCK_D), result)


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
    rows, cols, features = config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_D"]
    has_edge = is_causal or keys % cols != 0
    tensors = query.transpose(2, 3), key, value, output.transpose(2, 3)
    # For small tiles that need no mask, a descriptor's barriers cost more than it saves.
    unmasked = not (has_edge or length % rows) and key.shape[3] == value.shape[3] == features
    direct = unmasked and cols * features <= 4096 and fits_int32(*tensors)
    blocks = [1, 1, 1, rows, features], [1, 1, cols, features]
    attention_kernel[(batch * heads * group * triton.cdiv(length, rows),)](
        *(tensors if direct else map(TensorDescriptor.from_tensor, tensors, blocks + blocks[::-1])),
        tuple(tensor.stride() if direct else None for tensor in tensors),
        heads,
        group,
        length,
        keys,
        scale * math.log2(math.e),
        is_causal,
        has_edge,
        **config,
    )
