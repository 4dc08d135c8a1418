import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import split
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import decoding
from ops.toolkit import autotune

TAKES = ("rotary_dim",)
_PAIRS, _TABLE, _CACHE = "batch length H G D 2", "batch length H 1 D", "batch H capacity D 2"


@T.macro
def rotated(tensor, at, sin, cos, angle):
    x, y = T.float32(tensor[*at, 0]), T.float32(tensor[*at, 1])
    if sin is None:
        return x, y
    sine, cosine = sin[angle], cos[angle]
    return x * cosine - y * sine, x * sine + y * cosine


@jit(
    **dict.fromkeys(("query", "key", "value", "output"), _PAIRS),
    sin=_TABLE,
    cos=_TABLE,
    key_cache=_CACHE,
    value_cache=_CACHE,
    ends="batch",
)
def rotary_cache_write(
    query: T.Tensor,
    key: T.Tensor,
    value: T.Tensor,
    sin: "T.Tensor | None",
    cos: "T.Tensor | None",
    key_cache: T.Tensor,
    value_cache: T.Tensor,
    ends: T.Tensor,
    output: T.Tensor,
    THREADS: int,
):
    batch, length, H, G, D, _ = query.shape
    with T.Kernel(batch * length * H, threads=THREADS) as block:
        (b, token), head = split(block // H, length), block % H
        wait_for_inputs()
        position = T.int64(ends[b]) - length + token
        for member, j in T.Parallel(G, D):
            at = b, token, head, member, j
            output[*at, 0], output[*at, 1] = rotated(query, at, sin, cos, (b, token, head, 0, j))
        for j in T.Parallel(D):
            at, slot = (b, token, head, 0, j), (b, head, position, j)
            first, second = value[*at, 0], value[*at, 1]
            key_cache[*slot, 0], key_cache[*slot, 1] = rotated(key, at, sin, cos, at)
            value_cache[*slot, 0], value_cache[*slot, 1] = first, second


@autotune(decoding.CACHE_WRITE)
def launch(*tensors: Tensor, **config: int) -> None:
    rotary_cache_write(*tensors, **config)
