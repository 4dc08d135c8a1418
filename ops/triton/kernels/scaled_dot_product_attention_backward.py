import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language.extra import libdevice

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, tile_offsets
from ops.triton.kernels.scaled_dot_product_attention import row_pointers
from ops.triton.runtime import strides_of


@triton.jit
def key_pointers(tensor, strides, shape, head, cols, features):
    return tensor + flat_offsets(head, shape[:2], strides) + tile_offsets(cols, features, strides)


@triton.jit
def hide(scores, attn_mask, strides, shape, head, rows, cols, m, keys, is_causal: tl.constexpr):
    """`rows` and `cols` broadcast to the shape of `scores`, which may be transposed."""
    visible = (rows < m) & (cols < keys)
    if is_causal:
        visible &= cols <= rows // shape[3]
    if attn_mask is not None:
        start = flat_offsets(head, shape[:2], strides) + flat_offsets(rows, shape[2:], strides[2:])
        given = tl.load(attn_mask + start + cols.to(tl.int64) * strides[-1], visible, other=0)
        if given.dtype == tl.int1:
            visible &= given
        else:
            scores += given
    return tl.where(visible, scores, float("-inf"))


@triton.jit
def query_kernel(
    query,
    key,
    value,
    attn_mask,
    output,
    grad_output,
    grad_query,
    shifts,
    norms,
    means,
    strides,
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
    features = tl.arange(0, BLOCK_D)
    in_query = (rows[:, None] < m) & (features < head_size)
    in_output = (rows[:, None] < m) & (features < value_size)
    q = tl.load(row_pointers(query, strides[0], shape, head, rows, features), in_query, 0)
    y = tl.load(row_pointers(output, strides[4], shape, head, rows, features), in_output, 0)
    grad = tl.load(row_pointers(grad_output, strides[5], shape, head, rows, features), in_output, 0)
    mean = tl.sum(y.to(tl.float32) * grad, 1)  # Of the weights' gradients, by those weights.

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total, shift = tl.zeros_like(peak), tl.zeros_like(peak)
    accumulator = tl.zeros((BLOCK_M, BLOCK_D), tl.float32)
    end = tl.minimum(keys, tl.max(rows) // shape[3] + 1) if is_causal else keys
    for start in range(0, end, BLOCK_N):
        cols = start + tl.arange(0, BLOCK_N)
        in_key = (cols[:, None] < keys) & (features < head_size)
        in_value = (cols[:, None] < keys) & (features < value_size)
        k = tl.load(key_pointers(key, strides[1], shape, head, cols, features), in_key, 0)
        v = tl.load(key_pointers(value, strides[2], shape, head, cols, features), in_value, 0)
        scores = tl.dot(q, tl.trans(k), input_precision=precision) * scale
        if softcap is not None:
            tanh = libdevice.tanh(scores * (1 / softcap))
            scores = softcap * tanh
        scores = hide(
            scores,
            attn_mask,
            strides[3],
            shape,
            head,
            rows[:, None],
            cols[None, :],
            m,
            keys,
            is_causal,
        )
        new_peak = tl.maximum(peak, tl.max(scores, 1))
        shift = tl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
        weights, decay = tl.exp(scores - shift[:, None]), tl.exp(peak - shift)
        grad_weights = tl.dot(grad, tl.trans(v), input_precision=precision)
        grad_scores = weights * (grad_weights - mean[:, None])
        if softcap is not None:
            grad_scores *= 1 - tanh * tanh
        grad_scores = grad_scores.to(k.dtype)
        accumulator = tl.dot(
            grad_scores, k, accumulator * decay[:, None], input_precision=precision
        )
        peak, total = new_peak, total * decay + tl.sum(weights, 1)

    # One logarithm for both would be lost beside a mask's huge shift.
    norm = 1 / tl.where(total == 0, 1, total)
    places = head.to(tl.int64) * m + rows
    tl.store(shifts + places, shift, rows < m)
    tl.store(norms + places, norm, rows < m)
    tl.store(means + places, mean, rows < m)
    grad_query = row_pointers(grad_query, strides[6], shape, head, rows, features)
    tl.store(grad_query, accumulator * (scale * norm)[:, None], in_query)


@triton.jit
def keys_kernel(
    query,
    key,
    value,
    attn_mask,
    grad_output,
    grad_key,
    grad_value,
    shifts,
    norms,
    means,
    strides,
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
    head = tl.program_id(0) // tl.cdiv(keys, BLOCK_N)
    cols = tl.program_id(0) % tl.cdiv(keys, BLOCK_N) * BLOCK_N + tl.arange(0, BLOCK_N)
    features = tl.arange(0, BLOCK_D)
    in_key = (cols[:, None] < keys) & (features < head_size)
    in_value = (cols[:, None] < keys) & (features < value_size)
    k = tl.load(key_pointers(key, strides[1], shape, head, cols, features), in_key, 0)
    v = tl.load(key_pointers(value, strides[2], shape, head, cols, features), in_value, 0)

    grad_k = tl.zeros((BLOCK_N, BLOCK_D), tl.float32)
    grad_v = tl.zeros_like(grad_k)
    first = tl.min(cols) * shape[3] // BLOCK_M if is_causal else 0
    for block in range(first, tl.cdiv(m, BLOCK_M)):
        rows = block * BLOCK_M + tl.arange(0, BLOCK_M)
        in_query = (rows[:, None] < m) & (features < head_size)
        in_output = (rows[:, None] < m) & (features < value_size)
        q = tl.load(row_pointers(query, strides[0], shape, head, rows, features), in_query, 0)
        grad = tl.load(
            row_pointers(grad_output, strides[4], shape, head, rows, features), in_output, 0
        )
        places = head.to(tl.int64) * m + rows
        shift, norm = tl.load(shifts + places, rows < m, 0), tl.load(norms + places, rows < m, 0)
        mean = tl.load(means + places, rows < m, 0)
        scores = tl.dot(k, tl.trans(q), input_precision=precision) * scale  # [keys, queries]
        if softcap is not None:
            tanh = libdevice.tanh(scores * (1 / softcap))
            scores = softcap * tanh
        scores = hide(
            scores,
            attn_mask,
            strides[3],
            shape,
            head,
            rows[None, :],
            cols[:, None],
            m,
            keys,
            is_causal,
        )
        weights = tl.exp(scores - shift[None, :]) * norm[None, :]
        grad_v = tl.dot(weights.to(v.dtype), grad, grad_v, input_precision=precision)
        grad_weights = tl.dot(v, tl.trans(grad), input_precision=precision)
        grad_scores = weights * (grad_weights - mean[None, :])
        if softcap is not None:
            grad_scores *= 1 - tanh * tanh
        grad_k = tl.dot(grad_scores.to(q.dtype), q, grad_k, input_precision=precision)

    tl.store(
        key_pointers(grad_key, strides[5], shape, head, cols, features), grad_k * scale, in_key
    )
    tl.store(key_pointers(grad_value, strides[6], shape, head, cols, features), grad_v, in_value)


def run(kernel: triton.JITFunction, tiles: int, *arguments, **config: int) -> None:
    tensors, (scale, is_causal, precision, *caps) = arguments[:10], arguments[10:]
    softcap = caps[0] if caps else None
    batch, heads, length, group, head_size = tensors[0].shape
    sizes = (
        (batch, heads, length, group),
        length * group,
        tensors[1].shape[2],
        head_size,
        tensors[2].shape[3],
    )
    strides = strides_of(*tensors[:7])
    kernel[(batch * heads * tiles,)](
        *tensors, strides, *sizes, scale, is_causal, precision, softcap, **config
    )


@autotune(spaces.GRAD_QUERY)
def for_query(query: Tensor, *rest, **config: int) -> None:
    tiles = triton.cdiv(query.shape[2] * query.shape[3], config["BLOCK_M"])
    run(query_kernel, tiles, query, *rest, **config)


@autotune(spaces.GRAD_KEYS)
def for_keys(query: Tensor, key: Tensor, *rest, **config: int) -> None:
    run(keys_kernel, triton.cdiv(key.shape[2], config["BLOCK_N"]), query, key, *rest, **config)


def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    grad_output: Tensor,
    grad_query: Tensor,
    grad_key: Tensor,
    grad_value: Tensor,
    *scalars,
) -> None:
    statistics = query.new_empty(3, *query.shape[:4], dtype=torch.float32).flatten(3)
    inputs = query, key, value, attn_mask
    for_query(*inputs, output, grad_output, grad_query, *statistics, *scalars)
    for_keys(*inputs, grad_output, grad_key, grad_value, *statistics, *scalars)
