import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import flat_span, span
from ops.triton.runtime import strides_of

TAKES = ("rotary_dim",)


@triton.jit
def pointers(tensor, strides, index):
    for dim in tl.static_range(len(index)):
        tensor += tl.cast(index[dim], tl.int64) * strides[dim]
    return tensor


@triton.jit
def pair_pointers(tensor, strides, index):
    return pointers(tensor, strides, index)[:, :, :, None] + span(0, 2) * strides[-1]


@triton.jit
def rotate(pairs, sin, cos):
    if sin is not None:
        x, y = tl.split(pairs.to(tl.float32))
        pairs = tl.join(x * cos - y * sin, x * sin + y * cos)
    return pairs


@triton.jit
def rotary_cache_write_kernel(
    query,
    key,
    value,
    sin,
    cos,
    key_cache,
    value_cache,
    ends,
    output,
    query_strides,
    key_strides,
    value_strides,
    sin_strides,
    cos_strides,
    key_cache_strides,
    value_cache_strides,
    ends_strides,
    output_strides,
    m,
    length,
    heads,
    group,
    pairs,
    capacity,
    BLOCK_M: tl.constexpr,
    BLOCK_G: tl.constexpr,
    BLOCK_D: tl.constexpr,
):
    # A row is one key head of one token. The tiles are (rows, group, pairs, 2).
    rows = flat_span(tl.program_id(0), m, BLOCK_M)[:, None, None]
    members, cols = tl.arange(0, BLOCK_G)[None, :, None], tl.arange(0, BLOCK_D)[None, None, :]
    batch, token, head = rows // heads // length, rows // heads % length, rows % heads
    keys, queries = (batch, token, head, 0, cols), (batch, token, head, members, cols)
    mask = (rows < m) & (cols < pairs)
    key_mask, query_mask = mask[:, :, :, None], (mask & (members < group))[:, :, :, None]

    position = tl.load(pointers(ends, ends_strides, (batch,)), rows < m) - length + token
    sine = None if sin is None else tl.load(pointers(sin, sin_strides, keys), mask)
    cosine = None if cos is None else tl.load(pointers(cos, cos_strides, keys), mask)
    q = tl.load(pair_pointers(query, query_strides, queries), query_mask)
    k = tl.load(pair_pointers(key, key_strides, keys), key_mask)
    v = tl.load(pair_pointers(value, value_strides, keys), key_mask)

    slots = batch, head, position, cols
    inside = key_mask & ((position >= 0) & (position < capacity))[:, :, :, None]
    tl.store(pair_pointers(output, output_strides, queries), rotate(q, sine, cosine), query_mask)
    tl.store(pair_pointers(key_cache, key_cache_strides, slots), rotate(k, sine, cosine), inside)
    tl.store(pair_pointers(value_cache, value_cache_strides, slots), v, inside)


@autotune(spaces.CACHE_WRITE)
def launch(*tensors: Tensor, **config: int) -> None:
    query, *_, value_cache, _, _ = tensors
    m = query.shape[:3].numel()
    grid = (triton.cdiv(m, config["BLOCK_M"]),)
    sizes = m, *query.shape[1:5], value_cache.shape[2]
    rotary_cache_write_kernel[grid](*tensors, *strides_of(*tensors), *sizes, **config)
