"""Few queries: a cluster's warps share a head's keys, and merge through shared memory."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.toolkit import autotune, capability

cache_attention = Kernel(__file__, "cache_attention")

_ROWS = 8


def _count_blocks(query: Tensor) -> int:
    batch, heads, length, group, _ = query.shape
    return batch * heads * cdiv(length * group, _ROWS)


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


@autotune(spaces.SHARED_CONTEXT)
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
    *,
    WARPS: int,
    PREFETCHED: int,
) -> None:
    _, _, length, group, head_size = query.shape
    features, blocks = cdiv(head_size, 64) * 64, _count_blocks(query)
    parts = spaces.context_parts(blocks, key_cache)
    shared = (_ROWS + min(length * group, _ROWS) * WARPS) * (4 * features + 32)
    types = query.dtype, starts.dtype, ends.dtype
    kernel = cache_attention[*types, softcap is not None, features, WARPS, parts, PREFETCHED]
    start = kernel(blocks * parts, 32 * WARPS, shared, cluster=parts)
    start(query, key_cache, value_cache, starts, ends, output, scale, window, softcap)
