"""TMA feeds warpgroups that take turns at wgmma, and blocks stay for many tiles of queries."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, TensorMap, cdiv
from ops.cuda.runtime.arguments import spelled
from ops.toolkit import autotune, capability, multiprocessors, shared_memory

attention = Kernel(__file__, "attention")

_PANEL = 64


def _by_head(tensor: Tensor) -> Tensor:
    """(B, key heads, S, group, D) as (B, H, S, D) again, which is a view."""
    return tensor.transpose(2, 3).flatten(1, 2)


def accepts(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: Tensor | None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    softcap: float | None = None,
) -> bool:
    return (
        attn_mask is None
        and softcap is None
        and 2**-64 < scale < 2**64
        and query.itemsize == 2
        and query.shape[2] >= 64
        and max(query.shape[:-1].numel(), key.shape[2]) < 2**30
        and capability(query.device) == (9, 0)
        and all(map(TensorMap.describes, (query, key, value, output)))
    )


@autotune(spaces.PIPELINED_ATTENTION)
def launch(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    attn_mask: None,
    output: Tensor,
    scale: float,
    is_causal: bool,
    precision: str,
    *,
    GROUPS: int,
    BLOCK_N: int,
    HOLD: int,
    TURNS: int,
    OVERLAP: int,
    LAZY: int,
) -> None:
    group, query, output = query.shape[3], _by_head(query), _by_head(output)
    batch, heads, length, head_size = query.shape
    features = next(d for d in (64, 80, 96, 128, 256) if d >= max(head_size, value.shape[3]))
    panels, rows = cdiv(features, _PANEL), 64 * GROUPS
    query_stages = 1 if HOLD or panels > 2 else 2
    fixed = 128 * rows * (query_stages * panels + min(panels, 2)) + 256
    stage = 128 * BLOCK_N * panels
    stages = max(min((shared_memory(query.device) - fixed) // stage, 12), 3)
    flags = map(bool, (HOLD, TURNS, OVERLAP))
    template = query.dtype, features, GROUPS, BLOCK_N, stages, query_stages, *flags, LAZY

    boxes = zip((query, key, value, output), (rows, BLOCK_N, BLOCK_N, 16), strict=True)
    maps = [TensorMap(tensor, (1, 1, box, _PANEL), 128) for tensor, box in boxes]
    blocks = cdiv(length, rows)
    # A causal query sees no more keys than there are queries. A section's stay in the L2 cache.
    section = (
        min(max(2**24 // (4 * length * features), 1) * group, batch * heads) if is_causal else 1
    )
    grid = min(batch * heads * blocks, multiprocessors(query.device))
    kernel = attention[f"Pipeline<{', '.join(map(spelled, template))}>"]
    sizes = batch, heads, blocks, section, group, key.shape[2]
    kernel(grid, 128 * (GROUPS + 1), fixed + stages * stage)(*maps, *sizes, scale, is_causal)
