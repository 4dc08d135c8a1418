import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.extra import libdevice
from triton.experimental.gluon.language.nvidia.hopper import async_copy

from ops.gluon import spaces
from ops.gluon.kernels.indexing import axes_like, flat_offsets
from ops.gluon.kernels.tiles import (
    as_operand,
    await_fetches,
    axes_of,
    dot,
    fetch,
    fetch_block,
    new_sums,
    new_tiles,
    per_row,
    to_rows,
)
from ops.gluon.runtime import has_wide_rows, needs_hopper
from ops.toolkit import autotune

TAKES = ("softcap",)


@gluon.jit
def row_pointers(tensor, strides, shape, head, rows, cols):
    """A row is one position of one of the heads that share a key head."""
    start = flat_offsets(head, shape[:2], strides) + flat_offsets(rows, shape[2:], strides[2:])
    return tensor + start + cols.to(gl.int64) * strides[-1]


@gluon.jit
def fold(scores, v, sums, peak, total):
    """A step of the online softmax: take one block of keys into the running results."""
    new_peak = gl.maximum(peak, gl.max(scores, 1))
    shift = gl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
    weights = gl.exp(scores - shift[:, None])
    decay = gl.exp(peak - shift)
    sums = dot(as_operand(weights.to(v.dtype), sums), v, sums * per_row(decay, sums))
    return sums, new_peak, total * decay + gl.sum(weights, 1)


@gluon.jit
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
    is_causal: gl.constexpr,
    precision: gl.constexpr,
    softcap,
    wide: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
    BLOCK_D: gl.constexpr,
):
    head = gl.program_id(0) // gl.cdiv(m, BLOCK_M)
    row = gl.program_id(0) % gl.cdiv(m, BLOCK_M) * BLOCK_M
    key += flat_offsets(head, shape[:2], key_strides)
    value += flat_offsets(head, shape[:2], value_strides)
    q = new_tiles(query, 1, BLOCK_M, BLOCK_D).index(0)
    k, v = new_tiles(key, 2, BLOCK_N, BLOCK_D), new_tiles(value, 2, BLOCK_N, BLOCK_D)
    own, features = axes_of(q)
    query = row_pointers(query, query_strides, shape, head, row + own, features)
    fetch(q, query, (row + own < m) & (features < head_size), wide)
    fetch_block(k.index(0), key, key_strides, 0, 0, keys, head_size, wide)
    fetch_block(v.index(0), value, value_strides, 0, 0, keys, value_size, wide)
    async_copy.commit_group()

    sums = new_sums(BLOCK_M, BLOCK_D, q.dtype, precision)
    no_scores = new_sums(BLOCK_M, BLOCK_N, q.dtype, precision)
    rows, cols = axes_like(no_scores)
    rows += row
    total = gl.full([BLOCK_M], 0, gl.float32, gl.SliceLayout(1, no_scores.type.layout))
    peak = gl.full_like(total, float("-inf"))
    end = gl.minimum(keys, (row + BLOCK_M - 1) // shape[3] + 1) if is_causal else keys
    for start in range(0, end, BLOCK_N):
        stage, ahead = gl.cast(start // BLOCK_N % 2, gl.int32), gl.cast(start, gl.int64) + BLOCK_N
        await_fetches(0)
        fetch_block(k.index(1 - stage), key, key_strides, ahead, 0, end, head_size, wide)
        fetch_block(v.index(1 - stage), value, value_strides, ahead, 0, end, value_size, wide)
        async_copy.commit_group()

        scores = dot(q, k.index(stage).permute((1, 0)), no_scores) * scale
        if softcap is not None:
            scores = softcap * libdevice.tanh(scores * (1 / softcap))
        visible = cols < keys - start
        if is_causal:
            visible &= start + cols <= rows // shape[3]
        if attn_mask is not None:
            pointers = row_pointers(attn_mask, mask_strides, shape, head, rows, start + cols)
            given = gl.load(pointers, (rows < m) & visible, other=0)
            if given.dtype == gl.int1:
                visible &= given
            else:
                scores += given
        scores = gl.where(visible, scores, float("-inf"))
        sums, peak, total = fold(scores, v.index(stage), sums, peak, total)
    await_fetches(0)

    sums /= per_row(gl.where(total == 0, 1, total), sums)
    result, own, features = to_rows(sums.to(q.dtype), row, 0, output)
    output = row_pointers(output, output_strides, shape, head, own, features)
    gl.store(output, result, (own < m) & (features < value_size))


@needs_hopper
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
    wide = all(map(has_wide_rows, (query, key, value)))
    scalars = scale, is_causal, precision, softcap
    attention_kernel[grid](*tensors, *strides, *sizes, *scalars, wide, **config)
