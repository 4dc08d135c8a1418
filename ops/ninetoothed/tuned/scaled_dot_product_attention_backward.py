"""Sizes are constant where tiles divide them, and only the blocks at an edge pay for a mask."""

import math

import ninetoothed.language as ntl
import torch
from torch import Tensor

from ops.ninetoothed.kernels.scaled_dot_product_attention_backward import (
    keys_arrangement,
    query_arrangement,
)
from ops.ninetoothed.runtime import run
from ops.ninetoothed.tuned.scaled_dot_product_attention import longest_first
from ops.shared import spaces
from ops.shared.tuning import autotune


def query_application(
    query,
    key,
    value,
    attn_mask,
    output,
    grad_output,
    grad_query,
    logsumexps,
    means,
    scale,
    exponent_scale,
    is_causal,
    has_edge,
):
    q, grad = query, grad_output
    mean = ntl.sum(ntl.cast(output, ntl.float32) * grad, 1)

    peak = ntl.full((query.shape[0],), float("-inf"), ntl.float32)
    total = ntl.zeros((query.shape[0], 8), ntl.float32)
    accumulator = ntl.zeros(query.shape, ntl.float32)
    if is_causal:
        limits = ntl.minimum(key.source.shape[2], query.offsets(2)[:, None] + 1)
        edge = ntl.min(limits) // key.dtype.shape[0]
        bounds = 0, edge, ntl.cdiv(ntl.max(limits), key.dtype.shape[0])
    else:
        limits = key.source.shape[2]
        bounds = 0, key.source.shape[2] // key.dtype.shape[0], key.shape[0]
    for masked in ntl.static_range(1 + has_edge):
        for block in range(bounds[masked], bounds[masked + 1]):
            k, v = key[block], value[block]
            scores, grad_weights = ntl.dot(q, ntl.trans(k)), ntl.dot(grad, ntl.trans(v))
            if masked:
                scores = ntl.where(key[block].offsets(2)[None, :] < limits, scores, float("-inf"))
            new_peak = ntl.maximum(peak, ntl.max(scores, 1) * exponent_scale)
            weights = ntl.exp2(scores * exponent_scale - new_peak[:, None])
            decay = ntl.exp2(peak - new_peak)[:, None]
            # Eight sums to a row, each of which a thread holds whole.
            total = total * decay + ntl.sum(weights.reshape(q.shape[0], k.shape[0] // 8, 8), 1)
            grad_scores = (weights * (grad_weights - mean[:, None])).to(k.dtype)
            accumulator = ntl.dot(grad_scores, k, accumulator * decay)
            peak = new_peak

    row_total = ntl.sum(total, 1)
    logsumexps = peak + ntl.log2(row_total)
    means = mean
    grad_query = accumulator * (scale / row_total)[:, None]


def keys_application(
    query,
    key,
    value,
    attn_mask,
    grad_output,
    grad_key,
    grad_value,
    logsumexps,
    means,
    scale,
    exponent_scale,
    is_causal,
):
    k, v, cols = key, value, key.offsets(2)[:, None]

    grad_k = ntl.zeros(key.shape, ntl.float32)
    grad_v = ntl.zeros_like(grad_k)
    if is_causal:
        group, rows = query.source.shape[3], query.dtype.shape[0]
        edge = ntl.minimum(query.shape[0], ntl.cdiv(ntl.max(cols) * group, rows))
        spans = (edge, query.shape[0]), (ntl.min(cols) * group // rows, edge)
    else:
        spans = ((0, query.shape[0]),)
    for masked in ntl.static_range(1 + is_causal):
        # Queries past the end are zeros, as their gradients are, and so add nothing.
        for block in range(spans[masked][0], spans[masked][1]):
            q, grad = query[block], grad_output[block]
            logsumexp, mean = logsumexps[block], means[block]
            scores, grad_weights = ntl.dot(k, ntl.trans(q)), ntl.dot(v, ntl.trans(grad))
            weights = ntl.exp2(scores * exponent_scale - logsumexp[None, :])  # [keys, queries]
            if masked:
                weights = ntl.where(cols <= query[block].offsets(2)[None, :], weights, 0)
            grad_v = ntl.dot(weights.to(v.dtype), grad, grad_v)
            grad_k = ntl.dot((weights * (grad_weights - mean[None, :])).to(q.dtype), q, grad_k)

    grad_key = grad_k * scale
    grad_value = grad_v


def constant_sizes(query: Tensor, key: Tensor, value: Tensor, *_: object) -> set[int]:
    """Each constant length is compiled anew, which only pays where the tiles divide it."""
    lengths = query.shape[2], query.shape[2] * query.shape[3], key.shape[2]
    return {*query.shape, *value.shape, *lengths} - {size for size in lengths if size % 128}


@autotune(spaces.GRAD_QUERY)
def for_query(*arguments, **config: int) -> None:
    has_edge = arguments[-1] or arguments[1].shape[2] % config["BLOCK_N"] != 0
    options = {"arrange": query_arrangement, "step": -arguments[-1], "hinted": True} | config
    run(
        longest_first,
        query_application,
        *arguments,
        has_edge,
        static=constant_sizes(*arguments),
        **options,
    )


@autotune(spaces.GRAD_KEYS)
def for_keys(*arguments, **config: int) -> None:
    options = {"arrange": keys_arrangement, "step": +arguments[-1], "hinted": True} | config
    run(longest_first, keys_application, *arguments, static=constant_sizes(*arguments), **options)


def accepts(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, *rest) -> bool:
    scale, _, _, *softcap = rest[5:]
    return (
        attn_mask is None
        and not softcap
        and scale > 0
        and query.itemsize == 2
        and query.shape[2] >= 64
    )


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
    statistics = query.new_empty(2, *query.shape[:4], dtype=torch.float32).flatten(3)
    inputs, scalars = (query, key, value, attn_mask), (scale, scale * math.log2(math.e), is_causal)
    for_query(*inputs, output, grad_output, grad_query, *statistics, *scalars)
    for_keys(*inputs, grad_output, grad_key, grad_value, *statistics, *scalars)
