import torch
import triton
import triton.language as tl
from torch import Tensor
from triton.language.extra import libdevice

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_offsets, tile_offsets
from ops.triton.kernels.scaled_dot_product_attention import fold, row_pointers

TAKES = ("softcap",)


@triton.jit
def cache_attention_kernel(
    query,
    key_cache,
    value_cache,
    starts,
    ends,
    outputs,
    log_totals,
    query_strides,
    key_strides,
    value_strides,
    starts_strides,
    ends_strides,
    output_strides,
    log_strides,
    shape,
    m,
    capacity,
    head_size,
    scale,
    window,
    precision: tl.constexpr,
    softcap,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    head, part = tl.program_id(0) // tl.cdiv(m, BLOCK_M), tl.program_id(1)
    rows = tl.program_id(0) % tl.cdiv(m, BLOCK_M) * BLOCK_M + tl.arange(0, BLOCK_M)
    features = tl.arange(0, BLOCK_D)
    mask = (rows[:, None] < m) & (features < head_size)
    q = tl.load(row_pointers(query, query_strides, shape, head, rows, features), mask, other=0)
    key_cache += flat_offsets(head, shape[:2], key_strides)
    value_cache += flat_offsets(head, shape[:2], value_strides)

    start = tl.load(starts + head // shape[1] * starts_strides[0])
    end = tl.load(ends + head // shape[1] * ends_strides[0])
    start = tl.minimum(tl.maximum(start, 0), capacity).to(tl.int32)
    end = tl.minimum(tl.maximum(end, 0), capacity).to(tl.int32)
    lasts = tl.minimum(end - shape[2] + rows // shape[3], end - 1)[:, None]
    firsts = tl.maximum(start, lasts - window + 1)
    share = tl.cdiv(tl.maximum(tl.max(lasts) + 1 - tl.min(firsts), 0), tl.num_programs(1))
    low = tl.min(firsts) + part * share
    high = tl.minimum(low + share, tl.max(lasts) + 1)

    peak = tl.full((BLOCK_M,), float("-inf"), tl.float32)
    total = tl.zeros_like(peak)
    accumulator = tl.zeros((BLOCK_M, BLOCK_D), tl.float32)
    for first in range(low, high, BLOCK_N):
        cols = first + tl.arange(0, BLOCK_N)
        present = (cols[:, None] < high) & (features < head_size)
        k = tl.load(key_cache + tile_offsets(cols, features, key_strides), present, other=0)
        v = tl.load(value_cache + tile_offsets(cols, features, value_strides), present, other=0)
        scores = tl.dot(q, tl.trans(k), input_precision=precision) * scale
        if softcap is not None:
            scores = softcap * libdevice.tanh(scores * (1 / softcap))
        visible = (cols[None, :] >= firsts) & (cols[None, :] <= tl.minimum(lasts, high - 1))
        scores = tl.where(visible, scores, float("-inf"))
        accumulator, peak, total = fold(scores, v, accumulator, peak, total, precision)

    outputs = row_pointers(outputs, output_strides[1:], shape, head, rows, features)
    result = accumulator / tl.where(total == 0, 1, total)[:, None]
    tl.store(outputs + part * output_strides[0], result, mask)
    log_totals = row_pointers(log_totals, log_strides[1:], shape, head, rows, tl.arange(0, 1))
    tl.store(log_totals + part * log_strides[0], (peak + tl.log(total))[:, None], rows[:, None] < m)


def attend(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    outputs: Tensor,
    log_totals: Tensor,
    scale,
    window,
    precision,
    softcap=None,
    /,
    **config: int,
) -> None:
    """Each of `outputs` gets the attention over an equal part of the keys.

    `log_totals` gets the logarithms of the softmax's denominators, by which parts can be merged.
    """
    *shape, head_size = query.shape
    batch, heads, length, group = shape
    grid = batch * heads * triton.cdiv(length * group, config["BLOCK_M"]), len(outputs)
    tensors = query, key_cache, value_cache, starts, ends, outputs, log_totals
    strides = map(Tensor.stride, tensors)
    sizes = tuple(shape), length * group, key_cache.shape[2], head_size
    cache_attention_kernel[grid](
        *tensors, *strides, *sizes, scale, window, precision, softcap, **config
    )


@autotune(spaces.ATTENTION)
def launch(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    output: Tensor,
    *scalars: float | str,
    **config: int,
) -> None:
    one_part = output[None], output.new_empty(1, *output.shape[:-1], 1, dtype=torch.float32)
    attend(query, key_cache, value_cache, starts, ends, *one_part, *scalars, **config)
