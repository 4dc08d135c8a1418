"""TMA feeds warpgroups that take turns at wgmma, and blocks stay for many tiles of queries."""

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, TensorMap, cdiv
from ops.cuda.runtime.arguments import spelled
from ops.toolkit import autotune, capability, multiprocessors, shared_memory

attention = Kernel(__file__, "attention")

_PANEL = 64
_HEAD_SIZES = 64, 80, 96, 128, 256
_CACHED_BYTES = 2**24  # Of keys and values, which stay in the L2 cache while their heads run.
_BARRIER_BYTES = 256


def _by_head(tensor: Tensor) -> Tensor:
    """(B, key heads, S, group, D) as (B, H, S, D) again, which is a view."""
    return tensor.transpose(2, 3).flatten(1, 2)


def _pipeline(
    query: Tensor, features: int, holds_queries: bool, groups: int, keys: int
) -> tuple[str, int]:
    """Its type, with as many stages as fit, and its bytes."""
    panels = cdiv(features, _PANEL)
    query_stages = 1 if holds_queries or panels > 2 else 2
    row = _PANEL * query.itemsize
    fixed = 64 * groups * row * (query_stages * panels + min(panels, 2)) + _BARRIER_BYTES
    stage = keys * row * panels
    stages = max(min((shared_memory(query.device) - fixed) // stage, 12), 3)
    template = query.dtype, features, groups, keys, stages, query_stages
    return f"Pipeline<{', '.join(map(spelled, template))}>", fixed + stages * stage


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
) -> None:
    group, query, output = query.shape[3], _by_head(query), _by_head(output)
    batch, heads, length, head_size = query.shape
    features = next(size for size in _HEAD_SIZES if size >= max(head_size, value.shape[3]))
    holds_queries = GROUPS == 2 and features <= 128  # Otherwise the registers are too few.
    pipeline, shared = _pipeline(query, features, holds_queries, GROUPS, BLOCK_N)

    boxes = zip((query, key, value, output), (64 * GROUPS, BLOCK_N, BLOCK_N, 16), strict=True)
    maps = [TensorMap(tensor, (1, 1, rows, _PANEL), swizzle=128) for tensor, rows in boxes]
    tiles, section = cdiv(length, 64 * GROUPS), 1
    if is_causal:  # Then no more keys are read than there are queries.
        section = min(cdiv(_CACHED_BYTES, 4 * length * features) * group, batch * heads)
    grid = min(batch * heads * tiles, multiprocessors(query.device))
    start = attention[pipeline, holds_queries](grid, 128 * (GROUPS + 1), shared)
    start(*maps, batch, heads, tiles, section, group, key.shape[2], scale, is_causal)
