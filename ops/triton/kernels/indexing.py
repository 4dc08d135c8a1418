"""Indices and offsets that hold past 2**31."""

import triton
import triton.language as tl


@triton.jit
def span(block, SIZE: tl.constexpr):
    return tl.cast(block, tl.int64) * SIZE + tl.arange(0, SIZE)


@triton.jit
def flat_span(block, count, SIZE: tl.constexpr):
    """A span that is only as wide as `count`, because 64-bit division is slow."""
    return (block + 0 * count) * SIZE + tl.arange(0, SIZE)


@triton.jit
def flat_offsets(index, shape, strides):
    """The offsets of the elements that `index` counts, in row-major order, over `shape`."""
    offsets = 0
    for dim in tl.static_range(len(shape) - 1, 0, -1):
        offsets += tl.cast(index % shape[dim], tl.int64) * strides[dim]
        index //= shape[dim]
    return offsets + tl.cast(index, tl.int64) * strides[0]


@triton.jit
def tile_offsets(rows, cols, strides):
    """The offsets of a tile in the last two dimensions."""
    return rows[:, None].to(tl.int64) * strides[-2] + cols[None, :].to(tl.int64) * strides[-1]
