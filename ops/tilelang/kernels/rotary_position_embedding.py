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
    # A block stays in one token, or each element's bounds and offsets would take 64-bit divisions.
    tiles = T.ceildiv(math.prod(sin.shape[2:]), BLOCK_N)
    with T.Kernel(sin.shape[0] * sin.shape[1] * tiles, threads=THREADS) as block:
        token, tile = split(block, tiles)
        batch, position = split(token, sin.shape[1])
        x, y = T.alloc_fragment(BLOCK_N, first.dtype), T.alloc_fragment(BLOCK_N, first.dtype)
        sine, cosine = T.alloc_fragment(BLOCK_N, sin.dtype), T.alloc_fragment(BLOCK_N, cos.dtype)
        wait_for_inputs()
        # In one loop, each element's loads would wait for the stores of the one before.
        for i in T.Parallel(BLOCK_N):
            at = batch, position, *unravel(tile * BLOCK_N + i, sin.shape[2:])
            x[i], y[i], sine[i], cosine[i] = first[at], second[at], sin[at], cos[at]
        for i in T.Parallel(BLOCK_N):
            at = batch, position, *unravel(tile * BLOCK_N + i, sin.shape[2:])
            out_first[at] = T.float32(x[i]) * cosine[i] - T.float32(y[i]) * sine[i]
            out_second[at] = T.float32(x[i]) * sine[i] + T.float32(y[i]) * cosine[i]


@autotune(rows.ELEMENTWISE)
def launch(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool, **config: int
) -> None:
    rotary_position_embedding(
        *pairs(input, interleaved), sin, cos, *pairs(output, interleaved), **config
    )
