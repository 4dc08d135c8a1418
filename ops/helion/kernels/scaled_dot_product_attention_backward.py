import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.scaled_dot_product_attention import zero_rows
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def masked(scores, given):
    return torch.where(given, scores, -torch.inf) if given.dtype == torch.bool else scores + given


def query_kernel(
    query,
    key,
    value,
    attn_mask,
    output,
    grad_output,
    grad_query,
    statistics,
    scale,
    is_causal: hl.constexpr,
):
    batch_size, heads, length, _, _ = query.shape
    group, head_size = hl.specialize(query.shape[3:])
    keys, value_size = value.size(2), hl.specialize(value.size(3))
    for rows, head, batch in hl.tile([length * group, heads, batch_size], block_size=[None, 1, 1]):
        b, h = batch.begin, head.begin
        positions, members = (rows.index // group)[:, None], (rows.index % group)[:, None]
        features, values = hl.arange(head_size)[None, :], hl.arange(value_size)[None, :]
        q = query[b, h, positions, members, features]
        grad = grad_output[b, h, positions, members, values]
        # Of the weights' gradients, by those weights.
        mean = (output[b, h, positions, members, values].float() * grad).sum(1)

        peak = hl.full([rows], -torch.inf, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        accumulator = zero_rows(total, key[b, h, 0, :])
        end = min(keys, (rows.end - 1) // group + 1) if is_causal else keys
        for cols in hl.tile(end):
            k = key[b, h, cols, :]
            scores = hl.dot(q, k.T, out_dtype=torch.float32) * scale
            last = positions.clamp(max=keys - 1) if is_causal else keys - 1
            scores = torch.where(cols.index[None, :] <= last, scores, -torch.inf)
            if attn_mask is not None:
                scores = masked(scores, attn_mask[b, h, positions, members, cols.index[None, :]])
            new_peak = torch.maximum(peak, scores.amax(1))
            shift = torch.where(new_peak == -torch.inf, 0, new_peak)  # -inf minus -inf is NaN.
            weights, decay = torch.exp(scores - shift[:, None]), torch.exp(peak - shift)
            grad_weights = hl.dot(grad, value[b, h, cols, :].T, out_dtype=torch.float32)
            grad_scores = (weights * (grad_weights - mean[:, None])).to(k.dtype)
            accumulator = hl.dot(grad_scores, k, accumulator * decay[:, None])
            peak, total = new_peak, total * decay + weights.sum(1)

        # One logarithm for both would be lost beside a mask's huge shift.
        norm = 1 / torch.where(total == 0, 1, total)
        statistics[0, b, h, rows] = torch.where(peak == -torch.inf, 0, peak)
        statistics[1, b, h, rows] = norm
        statistics[2, b, h, rows] = mean
        grad_query[b, h, positions, members, features] = accumulator * (scale * norm)[:, None]


def keys_kernel(
    query,
    key,
    value,
    attn_mask,
    grad_output,
    grad_key,
    grad_value,
    statistics,
    scale,
    is_causal: hl.constexpr,
):
    batch_size, heads, length, _, _ = query.shape
    group, head_size = hl.specialize(query.shape[3:])
    keys, value_size = value.size(2), hl.specialize(value.size(3))
    for cols, head, batch in hl.tile([keys, heads, batch_size], block_size=[None, 1, 1]):
        b, h = batch.begin, head.begin
        k, v = key[b, h, cols, :], value[b, h, cols, :]
        places = cols.index[:, None]
        zeros = hl.zeros([cols], dtype=torch.float32)
        grad_k, grad_v = zero_rows(zeros, key[b, h, 0, :]), zero_rows(zeros, value[b, h, 0, :])

        first = min(cols.begin, length) * group if is_causal else 0
        for rows in hl.tile(first, length * group):
            positions, members = (rows.index // group)[:, None], (rows.index % group)[:, None]
            q = query[b, h, positions, members, hl.arange(head_size)[None, :]]
            grad = grad_output[b, h, positions, members, hl.arange(value_size)[None, :]]
            positions, members = (rows.index // group)[None, :], (rows.index % group)[None, :]
            scores = hl.dot(k, q.T, out_dtype=torch.float32) * scale  # [keys, queries]
            scores = torch.where(positions < length, scores, -torch.inf)
            if is_causal:
                scores = torch.where(places <= positions, scores, -torch.inf)
            if attn_mask is not None:
                scores = masked(scores, attn_mask[b, h, positions, members, places])
            shift, norm = statistics[0, b, h, rows], statistics[1, b, h, rows]
            weights = torch.exp(scores - shift[None, :]) * norm[None, :]
            grad_v = hl.dot(weights.to(v.dtype), grad, grad_v)
            grad_weights = hl.dot(v, grad.T, out_dtype=torch.float32)
            grad_scores = weights * (grad_weights - statistics[2, b, h, rows][None, :])
            grad_k = hl.dot(grad_scores.to(q.dtype), q, grad_k)

        # A dimension of size 1 is not masked.
        hl.store(grad_key, [b, h, cols, slice(None)], grad_k * scale, places < keys)
        hl.store(grad_value, [b, h, cols, slice(None)], grad_v, places < keys)


@autotune(spaces.GRAD_QUERY)
def for_query(*arguments, **config: int) -> None:
    *rest, precision = arguments
    run(query_kernel, *rest, blocks="MN", precision=precision, static=False, **config)


@autotune(spaces.GRAD_KEYS)
def for_keys(*arguments, **config: int) -> None:
    *rest, precision = arguments
    run(keys_kernel, *rest, blocks="NM", precision=precision, static=False, **config)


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
    batch, heads, length, group, _ = query.shape
    rows = max(length * group, 2)  # A dimension of size 1 is not masked.
    statistics = query.new_empty(3, batch, heads, rows, dtype=torch.float32)
    inputs = query, key, value, attn_mask
    for_query(*inputs, output, grad_output, grad_query, statistics, *scalars)
    for_keys(*inputs, grad_output, grad_key, grad_value, statistics, *scalars)
