import triton
import triton.language as tl
from torch import Tensor
from triton.language.extra import libdevice

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, tile_offsets

TAKES = ("softcap",)


@triton.jit
def row_pointers(tensor, strides, shape, head, rows, cols):
    """A row is one position of one of the heads that share a key head."""
    start = flat_offsets(head, shape[:2], strides) + flat_offsets(rows, shape[2:], strides[2:])
    return tensor + start[:, None] + cols[None, :].to(tl.int64) * strides[-1]


@triton.jit
def fold(scores, v, accumulator, peak, total, precision: tl.constexpr):
    """A step of the online softmax: take one block of keys into the running results."""
    new_peak = tl.maximum(peak, tl.max(scores, 1))
    shift = tl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
    weights = tl.exp(scores - shift[:, None])
    decay = tl.exp(peak - shift)
    result = tl.dot(weights.to(v.dtype), v, accumulator * decay[:, None], input_precision=precision)
    return result, new_peak, total * decay + tl.sum(weights, 1)


@triton.jit
def attention_kernel(
    query,
    key,
    value,
    attn_mask,
    output,
    query_strides,
    key_strides,
    value_strides,
    mask_strides,
    output_strides,
    shape,
    m,
    keys,
    head_size,
    value_size,
    scale,
    is_causal: tl.constexpr,
    precision: tl.constexpr,
    softcap,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    head = tl.program_id(0) // tl.cdiv(m, BLOCK_M)
    rows = tl.program_id(0) % tl.cdiv(m, BLOCK_M) * BLOCK_M + tl.arange(0, BLOCK_M)
    cols, features = tl.arange(0, BLOCK_N), tl.arange(0, BLOCK_D)
    positions = rows[:, None] // shape[3]
    query = row_pointers(query, query_strides, shape, head, rows, features)
    key += flat_offsets(head, shape[:2], key_strides) + tile_offsets(cols, features, key_strides)
    value += flat_offsets(head, shape[:2], value_strides) + tile_offsets(
        cols, features, value_strides
    )
    q = tl.load(query, (rows[:, None] < m) & (features < head_size), other=0)

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros_like(peak)
    accumulator = tl.zeros((BLOCK_M, BLOCK_D), tl.float32)
    end = tl.minimum(keys, tl.max(positions) + 1) if is_causal else keys
    for start in range(0, end, BLOCK_N):
        present = cols < keys - start
        k = tl.load(key, present[:, None] & (features < head_size), other=0)
        scores = tl.dot(q, tl.trans(k), input_precision=precision) * scale
        if softcap is not None:
            scores = softcap * libdevice.tanh(scores * (1 / softcap))
        visible = present[None, :]
        if is_causal:
            visible &= start + cols[None, :] <= positions
        if attn_mask is not None:
            pointers = row_pointers(attn_mask, mask_strides, shape, head, rows, start + cols)
            given = tl.load(pointers, (rows[:, None] < m) & visible, other=0)
            if given.dtype == tl.int1:
                visible &= given
            else:
                scores += given
        scores = tl.where(visible, scores, float("-inf"))
        v = tl.load(value, present[:, None] & (features < value_size), other=0)
        accumulator, peak, total = fold(scores, v, accumulator, peak, total, precision)
        key += tl.cast(key_strides[2], tl.int64) * BLOCK_N
        value += tl.cast(value_strides[2], tl.int64) * BLOCK_N

    output = row_pointers(output, output_strides, shape, head, rows, features)
    result = accumulator / tl.where(total == 0, 1, total)[:, None]
    tl.store(output, result, (rows[:, None] < m) & (features < value_size))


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
    batch, heads, length, group, head_size = query.shape
    keys, value_size = value.shape[2:]
    grid = (batch * heads * triton.cdiv(length * group, config["BLOCK_M"]),)
    tensors = query, key, value, attn_mask, output
    strides = [None if tensor is None else tensor.stride() for tensor in tensors]
    sizes = (batch, heads, length, group), length * group, keys, head_size, value_size
    attention_kernel[grid](
        *tensors, *strides, *sizes, scale, is_causal, precision, softcap, **config
    )
