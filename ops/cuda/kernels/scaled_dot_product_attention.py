from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.attention import plan_blocks
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

TAKES = ("softcap",)

attention = Kernel(__file__, "attention")


@autotune(spaces.ATTENTION)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    softcap: float | None = None,
    **config: int,
) -> None:
    can_wait = attn_mask is None and 2**-64 < scale < 2**64
    scaling = "CAPPED" if softcap is not None else "LATE" if can_wait else "EARLY"
    block, grid, threads, shared = plan_blocks(query, key, value, output, scaling, **config)
    mask = ("bool", False) if attn_mask is None else (attn_mask.dtype, True)
    kernel = attention[query.dtype, *mask, block]
    kernel(grid, threads, shared)(query, key, value, attn_mask, output, scale, is_causal, softcap)
