"""Rotate a (B, S, H, D) query and key, and return the query. Key and value go into the caches.

A row's S tokens take the positions just below its entry in `ends`. The tables and `interleaved`
are as for `rotary_position_embedding`. With `rotary_dim`, that holds for so many of a head's first
features, and the others pass unchanged.
"""

from collections.abc import Sequence

from torch import Tensor

from ops.shared import Launch
from ops.shared.contract import autocast
from ops.shared.contract.arguments import check_shape, check_tensor
from ops.shared.contract.caches import check_caches, check_positions
from ops.shared.operators import rotary_position_embedding
from ops.shared.views.layout import overlaps_itself

AUTOCAST = autocast.like_cache
WRITES = ("key_cache", "value_cache")
OPTIONS = ("rotary_dim",)


def check(
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sin_table: Tensor,
    cos_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    ends: Tensor,
    interleaved: bool = True,
    *,
    rotary_dim: int | None = None,
) -> None:
    rotary_position_embedding.check_rotation(
        "query", query, sin_table, cos_table, interleaved, rotary_dim
    )
    batch, length, heads, head_size = query.shape
    check_caches(key_cache, value_cache, query, heads)
    for name, tensor, cache in (("key", key, key_cache), ("value", value, value_cache)):
        check_tensor(name, tensor, like=query)
        check_shape(name, tensor, (batch, length, cache.shape[1], head_size))
        if overlaps_itself(cache):
            raise ValueError(f"{name}_cache is written, so it cannot be an expanded tensor")
    if length and not heads:
        raise ValueError("query must have at least as many heads as key, but has none")
    check_positions("ends", ends, key_cache, least=length)


def forward(
    launch: Launch,
    query: Tensor,
    key: Tensor,
    value: Tensor,
    sin_table: Tensor,
    cos_table: Tensor,
    key_cache: Tensor,
    value_cache: Tensor,
    ends: Tensor,
    interleaved: bool = True,
    *,
    rotary_dim: int | None = None,
) -> Tensor:
    output = query.new_empty(query.shape)
    tensors: Sequence[Tensor] = query, key, value, key_cache, value_cache, output
    if rotary_dim is not None:
        rest = [tensor[..., rotary_dim:] for tensor in tensors]
        _write(launch, rest, (), ends, interleaved)
        tensors = tuple(tensor[..., :rotary_dim] for tensor in tensors)
    _write(launch, tensors, (sin_table, cos_table), ends, interleaved)
    return output


def _write(
    launch: Launch,
    tensors: Sequence[Tensor],
    tables: Sequence[Tensor],
    ends: Tensor,
    interleaved: bool,
) -> None:
    """With no tables, the launch gets None for them, and only copies."""
    query, key, value, key_cache, value_cache, output = tensors
    if not output.numel():
        return
    rows = key.shape[:3]

    def paired(tensor: Tensor) -> Tensor:
        """(..., D) as (..., D/2, 2)."""
        return tensor.unflatten(-1, (-1, 2)) if interleaved else tensor.unflatten(-1, (2, -1)).mT

    def by_key_head(tensor: Tensor) -> Tensor:
        """(B, S, H, D) as (B, S, key heads, group, D/2, 2)."""
        return paired(tensor.unflatten(2, (rows[2], -1)))

    sin, cos = [table[..., None, None, :].expand(*rows, 1, -1) for table in tables] or (None, None)
    caches = paired(key_cache), paired(value_cache)
    launch(*map(by_key_head, (query, key, value)), sin, cos, *caches, ends, by_key_head(output))
