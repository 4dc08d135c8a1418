"""Rows that are sorted by expert. Each program finds its own from the sizes of the groups."""

import triton
import triton.language as tl

from ops.triton.kernels.gathering import look_up
from ops.triton.kernels.indexing import span, tile_offsets


@triton.jit
def load_sizes(group_sizes, strides, experts, m, BLOCK_E: tl.constexpr):
    each = span(0, BLOCK_E)
    sizes = tl.load(group_sizes + each * strides[0], each < experts, other=0)
    return tl.minimum(tl.maximum(sizes.to(tl.int64), 0), m)


@triton.jit
def sum_before(values, expert):
    return tl.sum(tl.where(tl.arange(0, values.shape[0]) < expert, values, 0))


@triton.jit
def extent(sizes, expert, m):
    first, end = sum_before(sizes, expert), sum_before(sizes, expert + 1)
    return tl.minimum(first, m), tl.minimum(end, m)


@triton.jit
def route(gather_indices, strides, places, end, m):
    """The sorted rows, and their slots in token order. Both are `m` past the group's `end`."""
    rows = tl.where(places < end, places, m)
    return rows, rows if gather_indices is None else look_up(gather_indices, strides[0], rows, m, m)


@triton.jit
def load_rows(tensor, strides, rows, cols, height, width):
    mask = (rows[:, None] < height) & (cols[None, :] < width)
    return tl.load(tensor + tile_offsets(rows, cols, strides), mask, other=0)
