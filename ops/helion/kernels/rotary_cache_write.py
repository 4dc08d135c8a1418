import helion.language as hl
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def rotate(x, y, sin, cos):
    return x.float() * cos - y.float() * sin, x.float() * sin + y.float() * cos


def rotary_cache_write_kernel(query, key, value, sin, cos, key_cache, value_cache, ends, output):
    batch_size, length, head_count = key.shape[:3]
    for heads, token, batch in hl.tile([head_count, length, batch_size], block_size=[None, 1, 1]):
        b, t = batch.begin, token.begin
        sine, cosine = sin[b, t, heads, 0, :], cos[b, t, heads, 0, :]
        for g in hl.static_range(query.size(3)):
            x, y = rotate(query[b, t, heads, g, :, 0], query[b, t, heads, g, :, 1], sine, cosine)
            output[b, t, heads, g, :, 0] = x
            output[b, t, heads, g, :, 1] = y

        position = ends[b] - length + t
        k0, k1 = rotate(key[b, t, heads, 0, :, 0], key[b, t, heads, 0, :, 1], sine, cosine)
        if (position >= 0) & (position < key_cache.size(2)):
            at = position[None]  # Triton 3.9 refuses the code that a loaded scalar index gives.
            key_cache[b, heads, at, :, 0] = k0[:, None, :]
            key_cache[b, heads, at, :, 1] = k1[:, None, :]
            value_cache[b, heads, at, :, 0] = value[b, t, heads, :, :, 0]
            value_cache[b, heads, at, :, 1] = value[b, t, heads, :, :, 1]


def twice(pairs: Tensor) -> Tensor:
    """A tile of one pair cannot be stored, so such a head is taken as two equal pairs."""
    return pairs.expand(*pairs.shape[:-2], 2, 2) if pairs.size(-2) == 1 else pairs


@autotune(spaces.CACHE_WRITE)
def launch(*tensors: Tensor, **config: int) -> None:
    query, key, value, sin, cos, *caches, ends, output = tensors
    arguments = *map(twice, (query, key, value)), sin, cos, *map(twice, caches), ends, twice(output)
    run(rotary_cache_write_kernel, *arguments, blocks="M", **config)
