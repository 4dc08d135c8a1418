"""The host's side of `attention.cuh`."""

from typing import NamedTuple

from torch import Tensor

from ops.cuda.runtime import cdiv, vector_width
from ops.cuda.runtime.arguments import spelled


class Blocks(NamedTuple):
    type: str
    grid: int
    threads: int
    shared_bytes: int


def plan_blocks(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    output: Tensor,
    scaling: str,
    *,
    BLOCK_M: int,
    BLOCK_N: int,
    WARPS: int,
    STAGES: int,
    RESIDENT: int,
) -> Blocks:
    batch, heads, length, group, head_size = query.shape
    features = cdiv(max(head_size, value.shape[3]), 16) * 16
    width = vector_width(query, key, value, output)
    width = width if width * query.itemsize == 16 else 1
    template = query.dtype, width, scaling, BLOCK_M, BLOCK_N, features, WARPS, STAGES, RESIDENT
    tiles = (BLOCK_M + 2 * STAGES * BLOCK_N) * (features * query.itemsize + 16)
    partials = max(BLOCK_M, 16 * WARPS) * (4 * features + 32)
    return Blocks(
        f"Attention<{', '.join(map(spelled, template))}>",
        batch * heads * cdiv(length * group, BLOCK_M),
        32 * WARPS,
        max(tiles, partials),
    )
