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


@triton.jit
def first_mentions(chunks, stride, places, count, size):
    """The chunks at `places`. One that an earlier place also holds counts as outside."""
    found = look_up(chunks, stride, places, count, size)
    for start in range(0, tl.max(places), 32):
        others = start + tl.arange(0, 32)[None, :]
        same = (look_up(chunks, stride, others, count, size) == found[:, None]) & (
            others < places[:, None]
        )
        found = tl.where(tl.max(same.to(tl.int32), 1) > 0, size, found)
    return found
