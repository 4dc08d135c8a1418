"""Constant sizes and tensor descriptors, and a causal mask only on the diagonal."""

import math
from collections.abc import Callable

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run
from ops.helion.spaces import GRAD_KEYS, GRAD_QUERY
from ops.helion.tuned import scaled_dot_product_attention as forward
from ops.helion.tuned.descriptors import DESCRIBED
from ops.toolkit import autotune, capability


def fold_keys(scores, k, v, grad, mean, accumulator, peak, total, exponent_scale):
    new_peak = torch.maximum(peak, scores.amax(1) * exponent_scale)
    weights = torch.exp2(scores * exponent_scale - new_peak.unsqueeze(1))
    decay = torch.exp2(peak - new_peak)
    grad_scores = weights * (hl.dot(grad, v.T, out_dtype=torch.float32) - mean.unsqueeze(1))
    result = hl.dot(grad_scores.to(k.dtype), k, accumulator * decay.unsqueeze(1))
    return result, new_peak, total * decay + weights.sum(1)


def query_kernel(
    query,
    key,
    value,
    output,
    grad_output,
    grad_query,
    logsumexps,
    means,
    scale,
    exponent_scale,
    is_causal: hl.constexpr,
    has_edge: hl.constexpr,
):
    batch_size, heads, group, length, head_size = query.shape
    keys, block = key.size(2), hl.register_block_size(16, key.size(2))
    for rows, member, head, batch in hl.tile(
        [length, group, heads, batch_size], block_size=[None, 1, 1, 1]
    ):
        b, h, g = batch.begin, head.begin, member.begin
        q, grad = query[b, h, g, rows, :], grad_output[b, h, g, rows, :]
        mean = (output[b, h, g, rows, :].float() * grad).sum(1)
        peak = hl.full([rows], -torch.inf, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        accumulator = hl.zeros([rows, head_size], dtype=torch.float32)
        edge = min(keys, rows.begin) // block * block if is_causal else keys
        for cols in hl.tile(edge, block_size=block):
            k, v = key[b, h, cols, :], value[b, h, cols, :]
            scores = hl.dot(q, k.T, out_dtype=torch.float32)
            if has_edge:
                scores = torch.where(cols.index[None, :] < keys, scores, -torch.inf)
            accumulator, peak, total = fold_keys(
                scores, k, v, grad, mean, accumulator, peak, total, exponent_scale
            )
        if is_causal:
            last = rows.index.clamp(max=keys - 1)[:, None]
            for cols in hl.tile(edge, min(keys, rows.end), block_size=block):
                k, v = key[b, h, cols, :], value[b, h, cols, :]
                scores = hl.dot(q, k.T, out_dtype=torch.float32)
                scores = torch.where(cols.index[None, :] <= last, scores, -torch.inf)
                accumulator, peak, total = fold_keys(
                    scores, k, v, grad, mean, accumulator, peak, total, exponent_scale
                )
        logsumexps[b, h, g, rows] = peak + total.log2()
        means[b, h, g, rows] = mean
        grad_query[b, h, g, rows, :] = accumulator * (scale / total)[:, None]


def weigh_queries(q, k, logsumexp, exponent_scale):
    """[keys, queries]"""
    scores = hl.dot(k, q.T, out_dtype=torch.float32)
    return torch.exp2(scores * exponent_scale - logsumexp.unsqueeze(0))


def fold_queries(weights, q, v, grad, mean, grad_k, grad_v):
    grad_scores = weights * (hl.dot(v, grad.T, out_dtype=torch.float32) - mean.unsqueeze(0))
    return hl.dot(grad_scores.to(q.dtype), q, grad_k), hl.dot(weights.to(v.dtype), grad, grad_v)


def keys_kernel(
    query,
    key,
    value,
    grad_output,
    grad_key,
    grad_value,
    logsumexps,
    means,
    scale,
    exponent_scale,
    is_causal: hl.constexpr,
):
    batch_size, heads, group, length, head_size = query.shape
    block = hl.register_block_size(16, length)
    for cols, head, batch in hl.tile([key.size(2), heads, batch_size], block_size=[None, 1, 1]):
        b, h = batch.begin, head.begin
        k, v = key[b, h, cols, :], value[b, h, cols, :]
        grad_k = hl.zeros([cols, head_size], dtype=torch.float32)
        grad_v = hl.zeros([cols, value.size(3)], dtype=torch.float32)
        edge = min(length, (cols.end + block - 1) // block * block) if is_causal else 0
        for g in hl.grid(group):
            for rows in hl.tile(edge, length, block_size=block):
                q, grad = query[b, h, g, rows, :], grad_output[b, h, g, rows, :]
                weights = weigh_queries(q, k, logsumexps[b, h, g, rows], exponent_scale)
                mean = means[b, h, g, rows]
                grad_k, grad_v = fold_queries(weights, q, v, grad, mean, grad_k, grad_v)
            if is_causal:
                for rows in hl.tile(cols.begin // block * block, edge, block_size=block):
                    q, grad = query[b, h, g, rows, :], grad_output[b, h, g, rows, :]
                    weights = weigh_queries(q, k, logsumexps[b, h, g, rows], exponent_scale)
                    weights = torch.where(cols.index[:, None] <= rows.index[None, :], weights, 0)
                    mean = means[b, h, g, rows]
                    grad_k, grad_v = fold_queries(weights, q, v, grad, mean, grad_k, grad_v)
        grad_key[b, h, cols, :] = grad_k * scale
        grad_value[b, h, cols, :] = grad_v


def start(kernel: Callable, arguments: tuple, *flags: bool, DESCRIBE: int, **options) -> None:
    *tensors, scale, is_causal = arguments
    views = (tensor.transpose(2, 3) if tensor.ndim == 5 else tensor for tensor in tensors)
    options |= DESCRIBED if DESCRIBE and capability(tensors[0].device) >= (9, 0) else {}
    run(kernel, *views, scale, scale * math.log2(math.e), is_causal, *flags, **options)


@autotune(GRAD_QUERY)
def for_query(*arguments, **config: int) -> None:
    _, key, *_, is_causal = arguments
    has_edge = not is_causal and key.shape[2] % config["BLOCK_N"] > 0
    start(query_kernel, arguments, has_edge, blocks="NM", **config)


@autotune(GRAD_KEYS)
def for_keys(*arguments, **config: int) -> None:
    start(keys_kernel, arguments, blocks="MN", **config)


def accepts(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, *rest) -> bool:
    return forward.accepts(query, key, value, attn_mask, rest[0], rest[5])


def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: None,
    output: Tensor,
    grad_output: Tensor,
    grad_query: Tensor,
    grad_key: Tensor,
    grad_value: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
) -> None:
    batch, heads, length, group, _ = query.shape
    statistics = [
        query.new_empty(batch, heads, group, length, dtype=torch.float32) for _ in range(2)
    ]
    for_query(query, key, value, output, grad_output, grad_query, *statistics, scale, is_causal)
    for_keys(query, key, value, grad_output, grad_key, grad_value, *statistics, scale, is_causal)
