import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.gathering import arrange_source
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune

TAKES = ("rotary_dim",)


def arrangement(
    query,
    key,
    value,
    sin,
    cos,
    key_cache,
    value_cache,
    ends,
    output,
    rotates,
    BLOCK_M,
    BLOCK_G,
    BLOCK_D,
):
    def arrange(tensor, *block):
        # A row is one key head of one token. The tiles are (rows, group, pairs, 2).
        return tensor.flatten(end_dim=3).tile((BLOCK_M, *block))

    query, output = (arrange(tensor, BLOCK_G, BLOCK_D, 2) for tensor in (query, output))
    key, value = (arrange(tensor, 1, BLOCK_D, 2) for tensor in (key, value))
    sin, cos = (arrange(table, 1, BLOCK_D) if table.ndim else table for table in (sin, cos))
    sources = map(arrange_source, (key_cache, value_cache, ends))
    return query, key, value, sin, cos, *sources, output, rotates


def rotate(pairs, sin, cos):
    x, y = ntl.split(pairs.to(ntl.float32))
    return ntl.join(x * cos - y * sin, x * sin + y * cos)


def application(query, key, value, sin, cos, key_cache, value_cache, ends, output, rotates):
    batch = ntl.cast(key.offsets(0), ntl.int64)[:, None, None, None]
    head = ntl.cast(key.offsets(2), ntl.int64)[:, None, None, None]
    position = ends.source[batch] - key.source.shape[1] + key.offsets(1)[:, None, None, None]
    cols, halves = key.offsets(4)[None, None, :, None], key.offsets(5)
    q, k, v, sine, cosine = query, key, value, sin, cos

    if rotates:
        q = rotate(q, sine, cosine)
    output = q
    if rotates:
        k = rotate(k, sine, cosine)
    key_cache.source[batch, head, position, cols, halves] = k
    value_cache.source[batch, head, position, cols, halves] = v


@autotune(spaces.CACHE_WRITE)
def launch(query: Tensor, key: Tensor, value: Tensor, sin: Tensor | None, *rest, **config) -> None:
    run(arrangement, application, query, key, value, sin, *rest, sin is not None, **config)
