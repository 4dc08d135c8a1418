import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import split
from ops.tilelang.runtime import jit

TAKES = ("rotary_dim",)
_PAIRS, _TABLE, _CACHE = "batch length H G D 2", "batch length H 1 D", "batch H capacity D 2"


@T.macro
def rotate(source, here, sin, cos, angle, target, there):
    x, y = T.float32(source[*here, 0]), T.float32(source[*here, 1])
    target[*there, 0] = x if sin is None else x * cos[angle] - y * sin[angle]
    target[*there, 1] = y if sin is None else x * sin[angle] + y * cos[angle]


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
):
    batch, length, H, G, D, _ = query.shape
    with T.Kernel(batch * length * H, threads=128) as block:
        (b, token), head = split(block // H, length), block % H
        wait_for_inputs()
        position = T.int64(ends[b]) - length + token
        for member, j in T.Parallel(G, D):
            at = b, token, head, member, j
            rotate(query, at, sin, cos, (b, token, head, 0, j), output, at)
        for j in T.Parallel(D):
            at, slot = (b, token, head, 0, j), (b, head, position, j)
            rotate(key, at, sin, cos, at, key_cache, slot)
            rotate(value, at, None, None, None, value_cache, slot)


def launch(*tensors: Tensor) -> None:
    rotary_cache_write(*tensors)
