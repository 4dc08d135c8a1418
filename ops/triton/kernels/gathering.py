"""Positions that are read from memory. Whatever lies outside a tensor comes back past its end."""

import triton
import triton.language as tl


@triton.jit
def look_up(index, stride, places, count, size):
    found = tl.load(index + places.to(tl.int64) * stride, places < count, other=-1).to(tl.int64)
    return tl.where((found >= 0) & (found < size), found, size)


@triton.jit
def active_rows(active_chunks, stride, places, count, size, chunk_size: tl.constexpr):
    """The rows at `places` of the active chunks, laid end to end."""
    chunks = look_up(active_chunks, stride, places // chunk_size, count, size)
    return chunks * chunk_size + places % chunk_size
