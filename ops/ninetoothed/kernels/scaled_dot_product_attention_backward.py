import ninetoothed.language as ntl
import torch
from ninetoothed.language import libdevice
from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def hold(tensor, *block):
    """A tile of one head for each program. A group's heads take turns in the rows of a query."""
    tiles = (tensor.flatten(2, 4) if tensor.ndim == 5 else tensor).tile((1, 1, *block))
    tiles.dtype = tiles.dtype.squeeze((0, 1))
    return tiles


def stream(tensor, programs, *block):
    """All of a head's tiles, one after another, for each of its programs."""
    rest = len(block) - 1
    tiles = hold(tensor, *block).tile((1, 1, -1, *[1] * rest))
    tiles = tiles.expand((-1, -1, programs, *[-1] * rest))
    tiles.dtype = tiles.dtype.squeeze((0, 1, *[3] * rest))
    return tiles


def stream_across(scores, *block):
    tiles = hold(scores, *block).tile((1, 1, 1, -1))
    tiles.dtype = tiles.dtype.squeeze((0, 1, 2))
    return tiles


def query_arrangement(
    query, key, value, attn_mask, output, grad_output, grad_query, *rest, BLOCK_M, BLOCK_N, BLOCK_D
):
    query, *results = (
        hold(tensor, BLOCK_M, BLOCK_D) for tensor in (query, output, grad_output, grad_query)
    )
    key, value = (stream(tensor, query.shape[2], BLOCK_N, BLOCK_D) for tensor in (key, value))
    if attn_mask.ndim:
        attn_mask = stream_across(attn_mask, BLOCK_M, BLOCK_N)
    rest = (hold(tensor, BLOCK_M) if tensor.ndim else tensor for tensor in rest)
    return query, key, value, attn_mask, *results, *rest


def keys_arrangement(
    query,
    key,
    value,
    attn_mask,
    grad_output,
    grad_key,
    grad_value,
    *rest,
    BLOCK_M,
    BLOCK_N,
    BLOCK_D,
):
    key, value, *results = (
        hold(tensor, BLOCK_N, BLOCK_D) for tensor in (key, value, grad_key, grad_value)
    )
    query, grad_output = (
        stream(tensor, key.shape[2], BLOCK_M, BLOCK_D) for tensor in (query, grad_output)
    )
    if attn_mask.ndim:
        attn_mask = stream_across(attn_mask.flatten(2, 4).permute((0, 1, 3, 2)), BLOCK_N, BLOCK_M)
    rest = (stream(tensor, key.shape[2], BLOCK_M) if tensor.ndim else tensor for tensor in rest)
    return query, key, value, attn_mask, grad_output, *results, *rest


def hide(scores, attn_mask, block, positions, cols, keys, is_causal, has_mask):
    """`positions` and `cols` broadcast to the shape of `scores`, which may be transposed."""
    visible = cols < keys
    if is_causal:
        visible &= cols <= positions
    if has_mask:
        given = attn_mask[block]
        if given.dtype == ntl.int1:
            visible &= given
        else:
            scores += given
    return ntl.where(visible, scores, float("-inf"))


def query_application(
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
    scale,
    is_causal,
    has_mask,
    precision,
    softcap,
    has_cap,
):
    q, grad = query, grad_output
    positions, keys = query.offsets(2)[:, None], key.source.shape[2]
    mean = ntl.sum(ntl.cast(output, ntl.float32) * grad, 1)  # Of the weights' gradients, by those.

    peak = ntl.full((query.shape[0],), float("-inf"), ntl.float32)
    total, shift = ntl.zeros_like(peak), ntl.zeros_like(peak)
    accumulator = ntl.zeros(query.shape, ntl.float32)
    end = ntl.minimum(keys, ntl.max(positions) + 1) if is_causal else keys
    for block in range(ntl.cdiv(end, key.dtype.shape[0])):
        k, v, cols = key[block], value[block], key[block].offsets(2)[None, :]
        scores = ntl.dot(q, ntl.trans(k), input_precision=precision) * scale
        if has_cap:
            tanh = libdevice.tanh(scores * (1 / softcap))
            scores = softcap * tanh
        scores = hide(scores, attn_mask, block, positions, cols, keys, is_causal, has_mask)
        new_peak = ntl.maximum(peak, ntl.max(scores, 1))
        shift = ntl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
        weights, decay = ntl.exp(scores - shift[:, None]), ntl.exp(peak - shift)
        grad_weights = ntl.dot(grad, ntl.trans(v), input_precision=precision)
        grad_scores = weights * (grad_weights - mean[:, None])
        if has_cap:
            grad_scores *= 1 - tanh * tanh
        grad_scores = grad_scores.to(k.dtype)
        accumulator = ntl.dot(
            grad_scores, k, accumulator * decay[:, None], input_precision=precision
        )
        peak, total = new_peak, total * decay + ntl.sum(weights, 1)

    # One logarithm for both would be lost beside a mask's huge shift.
    norm = 1 / ntl.where(total == 0, 1, total)
    shifts = shift
    norms = norm
    means = mean
    grad_query = accumulator * (scale * norm)[:, None]


def keys_application(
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
    scale,
    is_causal,
    has_mask,
    precision,
    softcap,
    has_cap,
):
    k, v = key, value
    cols, keys = key.offsets(2)[:, None], key.source.shape[2]

    grad_k = ntl.zeros(key.shape, ntl.float32)
    grad_v = ntl.zeros_like(grad_k)
    first = ntl.min(cols) * query.source.shape[3] // query.dtype.shape[0] if is_causal else 0
    for block in range(first, query.shape[0]):
        q, grad, positions = query[block], grad_output[block], query[block].offsets(2)[None, :]
        scores = ntl.dot(k, ntl.trans(q), input_precision=precision) * scale  # [keys, queries]
        if has_cap:
            tanh = libdevice.tanh(scores * (1 / softcap))
            scores = softcap * tanh
        scores = hide(scores, attn_mask, block, positions, cols, keys, is_causal, has_mask)
        weights = ntl.exp(scores - shifts[block][None, :]) * norms[block][None, :]
        grad_v = ntl.dot(weights.to(v.dtype), grad, grad_v, input_precision=precision)
        grad_weights = ntl.dot(v, ntl.trans(grad), input_precision=precision)
        grad_scores = weights * (grad_weights - means[block][None, :])
        if has_cap:
            grad_scores *= 1 - tanh * tanh
        grad_k = ntl.dot(grad_scores.to(q.dtype), q, grad_k, input_precision=precision)

    grad_key = grad_k * scale
    grad_value = grad_v


def flagged(arguments: tuple) -> tuple:
    """The arguments end with the cap if there is one, and otherwise with the precision."""
    return (*arguments, True) if isinstance(arguments[-1], float) else (*arguments, None, False)


@autotune(spaces.GRAD_QUERY)
def for_query(*arguments, **config: int) -> None:
    run(query_arrangement, query_application, *flagged(arguments), **config)


@autotune(spaces.GRAD_KEYS)
def for_keys(*arguments, **config: int) -> None:
    run(keys_arrangement, keys_application, *flagged(arguments), **config)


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
    scale: float,
    is_causal: bool,
    precision: str,
    *softcap: float,
) -> None:
    statistics = query.new_empty(3, *query.shape[:4], dtype=torch.float32).flatten(3)
    inputs = query, key, value, attn_mask
    scalars = scale, is_causal, attn_mask is not None, precision, *softcap
    for_query(*inputs, output, grad_output, grad_query, *statistics, *scalars)
    for_keys(*inputs, grad_output, grad_key, grad_value, *statistics, *scalars)
