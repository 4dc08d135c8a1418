"""Tensor descriptors move the tiles, and only the blocks at an edge pay for a mask."""

import math

import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.tuned.descriptors import describable
from ops.triton.tuned.scaled_dot_product_attention import locate


@triton.jit
def load(source, corner):
    tile = source.load(corner)
    return tile.reshape(tile.shape[-2], tile.shape[-1])


@triton.jit
def store(target, corner, tile):
    target.store(corner, tile.to(target.dtype).reshape(target.block_shape))


@triton.jit
def query_kernel(
    query,
    key,
    value,
    output,
    grad_output,
    grad_query,
    logsumexps,
    means,
    heads,
    group,
    length,
    keys,
    scale,
    exponent_scale,
    is_causal: tl.constexpr,
    has_edge: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    blocks = tl.cdiv(length, BLOCK_M)
    batch, query_head, block = locate(heads * group, blocks, is_causal)
    head, row = query_head // group, (blocks - 1 - block) * BLOCK_M
    corner, rows = (batch, head, query_head % group, row, 0), row + tl.arange(0, BLOCK_M)
    query_head += batch * heads * group
    q, grad = load(query, corner), load(grad_output, corner)
    mean = tl.sum(load(output, corner).to(tl.float32) * grad, 1)

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros((BLOCK_M, 8), tl.float32)
    accumulator = tl.zeros((BLOCK_M, BLOCK_D), tl.float32)
    limits = tl.minimum(keys, rows[:, None] + 1) if is_causal else keys
    edge = (tl.minimum(keys, row) if is_causal else keys) // BLOCK_N * BLOCK_N
    bounds = 0, edge, tl.minimum(keys, row + BLOCK_M) if is_causal else keys
    for masked in tl.static_range(1 + has_edge):
        for start in range(bounds[masked], bounds[masked + 1], BLOCK_N):
            k, v = load(key, (batch, head, start, 0)), load(value, (batch, head, start, 0))
            scores, grad_weights = tl.dot(q, tl.trans(k)), tl.dot(grad, tl.trans(v))
            if masked:
                cols = start + tl.arange(0, BLOCK_N)[None, :]
                scores = tl.where(cols < limits, scores, float("-inf"))
            new_peak = tl.maximum(peak, tl.max(scores, 1) * exponent_scale)
            weights = tl.exp2(scores * exponent_scale - new_peak[:, None])
            decay = tl.exp2(peak - new_peak)[:, None]
            # Eight sums to a row, each of which a thread holds whole.
            total = total * decay + tl.sum(weights.reshape(BLOCK_M, BLOCK_N // 8, 8), 1)
            grad_scores = (weights * (grad_weights - mean[:, None])).to(k.dtype)
            accumulator = tl.dot(grad_scores, k, accumulator * decay)
            peak = new_peak

    row_total = tl.sum(total, 1)
    store(logsumexps, (query_head, row), peak + tl.log2(row_total))
    store(means, (query_head, row), mean)
    store(grad_query, corner, accumulator * (scale / row_total)[:, None])


@triton.jit
def keys_kernel(
    query,
    key,
    value,
    grad_output,
    grad_key,
    grad_value,
    logsumexps,
    means,
    heads,
    group,
    length,
    keys,
    scale,
    exponent_scale,
    is_causal: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    batch, head, block = locate(heads, tl.cdiv(keys, BLOCK_N), is_causal)
    key_head, col = batch * heads + head, block * BLOCK_N
    k, v = load(key, (batch, head, col, 0)), load(value, (batch, head, col, 0))

    grad_k = tl.zeros((BLOCK_N, BLOCK_D), tl.float32)
    grad_v = tl.zeros_like(grad_k)
    edge = tl.minimum(length, tl.cdiv(col + BLOCK_N, BLOCK_M) * BLOCK_M) if is_causal else 0
    spans = (edge, length), (col // BLOCK_M * BLOCK_M, edge)
    for member in range(group):
        for masked in tl.static_range(1 + is_causal):
            # Queries past the end are zeros, as their gradients are, and so add nothing.
            for row in range(spans[masked][0], spans[masked][1], BLOCK_M):
                corner, rows = (batch, head, member, row, 0), row + tl.arange(0, BLOCK_M)
                q, grad = load(query, corner), load(grad_output, corner)
                logsumexp = logsumexps.load((key_head * group + member, row))
                mean = means.load((key_head * group + member, row))
                scores, grad_weights = tl.dot(k, tl.trans(q)), tl.dot(v, tl.trans(grad))
                weights = tl.exp2(scores * exponent_scale - logsumexp)  # [keys, queries]
                if masked:
                    cols = col + tl.arange(0, BLOCK_N)[:, None]
                    weights = tl.where(cols <= rows[None, :], weights, 0)
                grad_v = tl.dot(weights.to(v.dtype), grad, grad_v)
                grad_k = tl.dot((weights * (grad_weights - mean)).to(q.dtype), q, grad_k)

    store(grad_key, (batch, head, col, 0), grad_k * scale)
    store(grad_value, (batch, head, col, 0), grad_v)


def run(kernel: triton.JITFunction, tiles: int, *arguments, **config: int) -> None:
    *tensors, scale, is_causal = arguments
    batch, heads, length, group, _ = tensors[0].shape
    rows, cols, features = config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_D"]
    blocks = {2: [1, rows], 4: [1, 1, cols, features], 5: [1, 1, 1, rows, features]}
    views = (tensor.transpose(2, 3) if tensor.ndim == 5 else tensor for tensor in tensors)
    descriptors = (TensorDescriptor.from_tensor(view, blocks[view.ndim]) for view in views)
    sizes, scales = (heads, group, length, tensors[1].shape[2]), (scale, scale * math.log2(math.e))
    kernel[(batch * heads * tiles,)](*descriptors, *sizes, *scales, is_causal, **config)


@autotune(spaces.GRAD_QUERY)
def for_query(query: Tensor, key: Tensor, *rest, **config: int) -> None:
    tiles = query.shape[3] * triton.cdiv(query.shape[2], config["BLOCK_M"])
    has_edge = rest[-1] or key.shape[2] % config["BLOCK_N"] != 0
    run(query_kernel, tiles, query, key, *rest, has_edge=has_edge, **config)


@autotune(spaces.GRAD_KEYS)
def for_keys(query: Tensor, key: Tensor, *rest, **config: int) -> None:
    run(keys_kernel, triton.cdiv(key.shape[2], config["BLOCK_N"]), query, key, *rest, **config)


def accepts(query: Tensor, key: Tensor, value: Tensor, attn_mask: Tensor | None, *rest) -> bool:
    results, (scale, _, _, *softcap) = rest[:5], rest[5:]
    return (
        attn_mask is None
        and not softcap
        and scale > 0
        and query.shape[2] >= 64
        and describable(query, key, value, *results)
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
    batch, heads, length, group, _ = query.shape
    shape = 2, batch * heads * group, triton.cdiv(length, 4) * 4  # Each row starts at 16 bytes.
    statistics = query.new_empty(shape, dtype=torch.float32)[..., :length]
    for_query(query, key, value, output, grad_output, grad_query, *statistics, scale, is_causal)
    for_keys(query, key, value, grad_output, grad_key, grad_value, *statistics, scale, is_causal)
