"""Too few queries to fill the GPU: a cluster shares a head's keys, and merges in shared memory."""

from typing import Any

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.attention import plan_blocks
from ops.cuda.runtime import Kernel, vector_width
from ops.toolkit import autotune, capability

cache_attention = Kernel(__file__, "cache_attention")


def accepts(query: Tensor, key_cache: Tensor, value_cache: Tensor, *_: Any) -> bool:
    suited = query.itemsize == 2 and vector_width(key_cache, value_cache) == 8
    return (
        suited and capability(query.device) == (9, 0) and spaces.context_parts(query, key_cache) > 1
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
    PREFETCHED: int,
    **config: int,
) -> None:
    block, grid, threads, shared = plan_blocks(
        query, key_cache, value_cache, output, softcap, **config
    )
    parts = spaces.context_parts(query, key_cache)
    kernel = cache_attention[query.dtype, starts.dtype, ends.dtype, block, parts, PREFETCHED]
    launch = kernel(grid * parts, threads, shared, cluster=parts)
    launch(query, key_cache, value_cache, starts, ends, output, scale, window, softcap)
