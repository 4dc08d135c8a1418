import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, span, tile_offsets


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
    keys,
    head_size,
    value_size,
    scale,
    is_causal: tl.constexpr,
    precision: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    _, _, length, group = shape  # A row is one position of one of the heads that share a key head.
    blocks = tl.cdiv(length * group, BLOCK_M)
    head = tl.program_id(0) // blocks
    rows = (tl.program_id(0) % blocks * BLOCK_M + tl.arange(0, BLOCK_M))[:, None]
    flat_rows = head.to(tl.int64) * length * group + rows
    positions = rows // group
    features = tl.arange(0, BLOCK_D)
    query += flat_offsets(flat_rows, shape, query_strides) + span(0, BLOCK_D) * query_strides[-1]
    key += flat_offsets(head, shape[:2], key_strides)
    value += flat_offsets(head, shape[:2], value_strides)
    q = tl.load(query, (positions < length) & (features < head_size), other=0)

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M,), tl.float32)
    accumulator = tl.zeros((BLOCK_M, BLOCK_D), tl.float32)
    end = tl.minimum(keys, tl.max(positions) + 1) if is_causal else keys
    for start in range(0, end, BLOCK_N):
        cols = start + tl.arange(0, BLOCK_N)
        k_mask = (cols[:, None] < keys) & (features < head_size)
        k = tl.load(key + tile_offsets(cols, features, key_strides), k_mask, other=0)
        scores = tl.dot(q, tl.trans(k), input_precision=precision) * scale
        visible = cols[None, :] < keys
        if is_causal:
            visible &= cols[None, :] <= positions
        if attn_mask is not None:
            offsets = (
                flat_offsets(flat_rows, shape, mask_strides) + cols.to(tl.int64) * mask_strides[-1]
            )
            given = tl.load(attn_mask + offsets, (positions < length) & visible, other=0)
            if given.dtype == tl.int1:
                visible &= given
            else:
                scores += given
        scores = tl.where(visible, scores, float("-inf"))

        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shift = tl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
        weights = tl.exp(scores - shift[:, None])
        decay = tl.exp(peak - shift)
        total = total * decay + tl.sum(weights, 1)
        v_mask = (cols[:, None] < keys) & (features < value_size)
        v = tl.load(value + tile_offsets(cols, features, value_strides), v_mask, other=0)
        accumulator = tl.dot(
            weights.to(v.dtype), v, accumulator * decay[:, None], input_precision=precision
        )
        peak = new_peak

    result = accumulator / tl.where(total == 0, 1, total)[:, None]
    output += flat_offsets(flat_rows, shape, output_strides) + span(0, BLOCK_D) * output_strides[-1]
    tl.store(output, result, (positions < length) & (features < value_size))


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
    **config: int,
) -> None:
    batch, heads, length, group, head_size = query.shape
    keys, value_size = value.shape[2:]
    grid = (batch * heads * triton.cdiv(length * group, config["BLOCK_M"]),)
    tensors = query, key, value, attn_mask, output
    strides = [None if tensor is None else tensor.stride() for tensor in tensors]
    sizes = (batch, heads, length, group), keys, head_size, value_size
    attention_kernel[grid](*tensors, *strides, *sizes, scale, is_causal, precision, **config)
