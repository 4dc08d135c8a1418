"""A KV cache is a (B, key heads, capacity, D) tensor for the keys, and one for the values.

Row `b` holds a sequence from position `starts[b]` up to, but without, `ends[b]`.
"""

from torch import Tensor

from ops.shared.contract.arguments import check_head_size, check_shape, check_tensor
from ops.shared.contract.indices import at_hand, check_index


def check_caches(key_cache: Tensor, value_cache: Tensor, query: Tensor, heads: int) -> None:
    check_tensor("key_cache", key_cache, ndim=[4], like=query)
    check_tensor("value_cache", value_cache, like=query)
    _, key_heads, capacity, _ = key_cache.shape
    check_shape("key_cache", key_cache, (query.shape[0], key_heads, capacity, query.shape[3]))
    check_shape("value_cache", value_cache, key_cache.shape)
    if not key_heads or heads % key_heads:
        raise ValueError(f"key_cache has {key_heads} heads, which must divide the query's {heads}")
    check_head_size("query", query)


def check_positions(name: str, positions: Tensor, cache: Tensor, least: int) -> None:
    """Positions that are not at hand pass. Kernels stay inside the cache."""
    check_index(name, positions, like=cache)
    check_shape(name, positions, cache.shape[:1])
    for position in at_hand(positions):
        if not least <= position <= cache.shape[2]:
            raise IndexError(
                f"{name} must be from {least} to the cache's {cache.shape[2]} positions, "
                f"but holds {position}"
            )
