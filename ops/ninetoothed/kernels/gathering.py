"""Positions that are read from memory. `.source[...]` masks whatever lies outside a tensor.

The chunked kernels take their `places` from the offsets of the output's tile. Those only number the
programs, and may run past the output's end.
"""

import ninetoothed.language as ntl


def arrange_index(index, BLOCK, repeats=1):
    """Blocks of the entries, each `repeats` times over, and of -1 past their end."""
    index.other = -1
    return index.unsqueeze(1).expand((-1, repeats)).flatten().tile((BLOCK,))


def arrange_source(tensor):
    """A tensor that is only reached through `.source` must still be tiled."""
    return tensor.tile((1,) * tensor.ndim) if tensor.ndim else tensor


def active_rows(chunks, places, size, chunk_size):
    """The rows at `places` of the active chunks, laid end to end."""
    bounded = ntl.minimum(ntl.maximum(chunks, -1), size)  # Or the product could wrap.
    return ntl.cast(bounded, ntl.int64) * chunk_size + places % chunk_size


def first_mentions(chunks, places, listed):
    """`chunks` are at `places` of `listed`. One that an earlier place also holds becomes -1."""
    found = chunks
    for start in range(0, ntl.max(places), 32):
        others = ntl.cast(start + ntl.arange(0, 32), ntl.int64)[None, :]
        same = (listed.source[others] == found[:, None]) & (others < places[:, None])
        found = ntl.where(ntl.max(same.to(ntl.int32), 1) > 0, -1, found)
    return found
