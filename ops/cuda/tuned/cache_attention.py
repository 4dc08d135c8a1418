"""Few queries: a cluster's warps share a head's keys, and merge through shared memory."""

from torch import Tensor

from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.toolkit import capability, multiprocessors

cache_attention = Kernel(__file__, "cache_attention")

_ROWS, _WARPS = 8, 8


def _count_parts(blocks: int, key_cache: Tensor) -> int:
    """How many blocks share a head's keys. A tuner would meet the cache while it is empty."""
    room = multiprocessors(key_cache.device) // blocks
    # Clusters of over two blocks do not fill all multiprocessors, and the rest would have to wait.
    parts = min(room, max(room // 2, 2), key_cache.shape[2] // 128, 8)
    return 1 << max(parts.bit_length() - 1, 0)


def accepts(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    output: Tensor,
    *_: object,
) -> bool:
    return (
        query.shape[2] * query.shape[3] <= 4 * _ROWS
        and vector_width(query, key_cache, value_cache, output) == 8
        and max(key_cache.shape[2], key_cache.stride(2), value_cache.stride(2)) < 2**30
        and capability(query.device) == (9, 0)
    )


def launch(
    query: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    starts: Tensor,
    ends: Tensor,
    output: Tensor,
    scale: float,
    window: int,
    precision: str,
    softcap: float | None = None,
) -> None:
    batch, heads, length, group, head_size = query.shape
    features, blocks = cdiv(head_size, 64) * 64, batch * heads * cdiv(length * group, _ROWS)
    parts = _count_parts(blocks, key_cache)
    shared = (_ROWS + min(length * group, _ROWS) * _WARPS) * (4 * features + 32)
    types = query.dtype, starts.dtype, ends.dtype
    kernel = cache_attention[*types, softcap is not None, features, _WARPS, parts]
    start = kernel(blocks * parts, 32 * _WARPS, shared, cluster=parts)
    start(query, key_cache, value_cache, starts, ends, output, scale, window, softcap)
