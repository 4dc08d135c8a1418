"""Tensor descriptors move the tiles, and only the keys at an edge pay for a mask."""

import math

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.tuned.descriptors import describable


@triton.jit
def attend(
    q,
    key,
    value,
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
        k = key.load([batch, head, start, 0]).reshape(BLOCK_N, q.shape[1])
        scores = tl.dot(q, tl.trans(k))
        if limits is not None:
            scores = tl.where(
                start + tl.arange(0, BLOCK_N)[None, :] < limits, scores, float("-inf")
            )
        new_peak = tl.maximum(peak, tl.max(scores, 1) * scale)
        weights = tl.exp2(scores * scale - new_peak[:, None])
        decay = tl.exp2(peak - new_peak)
        total = total * decay + tl.sum(weights, 1)
        v = value.load([batch, head, start, 0]).reshape(BLOCK_N, q.shape[1])
        accumulator = tl.dot(weights.to(v.dtype), v, accumulator * decay[:, None])
        peak = new_peak
    return accumulator, peak, total


@triton.jit
def attention_kernel(
    query,
    key,
    value,
    output,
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
    q = query.load([batch, head, member, row, 0]).reshape(BLOCK_M, BLOCK_D)

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M,), tl.float32)
    accumulator = tl.zeros((BLOCK_M, BLOCK_D), tl.float32)
    edge = (tl.minimum(keys, row) if is_causal else keys) // BLOCK_N * BLOCK_N
    accumulator, peak, total = attend(
        q, key, value, accumulator, peak, total, batch, head, 0, edge, None, scale, BLOCK_N
    )
    if has_edge:
        limits = tl.minimum(keys, row + tl.arange(1, BLOCK_M + 1)[:, None]) if is_causal else keys
        end = tl.minimum(keys, row + BLOCK_M) if is_causal else keys
        accumulator, peak, total = attend(
            q, key, value, accumulator, peak, total, batch, head, edge, end, limits, scale, BLOCK_N
        )
    result = (accumulator / total[:, None]).to(q.dtype)
    output.store([batch, head, member, row, 0], result.reshape(1, 1, 1, BLOCK_M, BLOCK_D))


def accepts(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    *_: object,
) -> bool:
    return (
        attn_mask is None
        and scale > 0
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
    describe = TensorDescriptor.from_tensor
    attention_kernel[(batch * heads * group * triton.cdiv(length, rows),)](
        describe(query.transpose(2, 3), [1, 1, 1, rows, features]),
        describe(key, [1, 1, cols, features]),
        describe(value, [1, 1, cols, features]),
        describe(output.transpose(2, 3), [1, 1, 1, rows, features]),
        heads,
        group,
        length,
        keys,
        scale * math.log2(math.e),
        is_causal,
        is_causal or keys % cols != 0,
        **config,
    )
