from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.attention import plan_blocks
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

TAKES = ("softcap",)

cache_attention = Kernel(__file__, "cache_attention")


@autotune(spaces.ATTENTION)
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
    **config: int,
) -> None:
    scaling = "EARLY" if softcap is None else "CAPPED"
    block, grid, threads, shared = plan_blocks(
        query, key_cache, value_cache, output, scaling, **config
    )
    kernel = cache_attention[query.dtype, starts.dtype, ends.dtype, block]
    kernel(grid, threads, shared)(
        query, key_cache, value_cache, starts, ends, output, scale, window, softcap
    )
