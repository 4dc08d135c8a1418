import math

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import split, unravel
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune, pairs


@jit(**dict.fromkeys(("first", "second", "sin", "cos", "out_first", "out_second"), "b s H D"))
def rotary_position_embedding(
    first: T.Tensor,
    second: T.Tensor,
    sin: T.Tensor,
    cos: T.Tensor,
    out_first: T.Tensor,
    out_second: T.Tensor,
    BLOCK_N: int,
    THREADS: int,
):
    tiles = T.ceildiv(math.prod(sin.shape[1:]), BLOCK_N)
    with T.Kernel(sin.shape[0] * tiles, threads=THREADS) as block:
        batch, tile = split(block, tiles)
        wait_for_inputs()
        for i in T.Parallel(BLOCK_N):
            at = batch, *unravel(tile * BLOCK_N + i, sin.shape[1:])
            x, y = T.float32(first[at]), T.float32(second[at])
            out_first[at] = x * cos[at] - y * sin[at]
            out_second[at] = x * sin[at] + y * cos[at]


@autotune(rows.ELEMENTWISE)
def launch(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool, **config: int
) -> None:
    rotary_position_embedding(
        *pairs(input, interleaved), sin, cos, *pairs(output, interleaved), **config
    )
