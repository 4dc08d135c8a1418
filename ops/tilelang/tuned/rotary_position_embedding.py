"""Interleaved pairs move together, 16 bytes at a time, and are taken apart in registers."""

import math

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import unravel
from ops.tilelang.runtime import aligned, jit
from ops.tilelang.spaces import rows
from ops.toolkit import autotune

_RUN, _TALLEST_GRID = 8, 65535


@jit(input="b s H D", sin="b s H PAIRS", cos="b s H PAIRS", output="b s H D")
def rotary_position_embedding(
    input: T.Tensor, sin: T.Tensor, cos: T.Tensor, output: T.Tensor, BLOCK_N: int, THREADS: int
):
    tiles, STEPS = T.ceildiv(math.prod(input.shape[1:]), BLOCK_N), BLOCK_N // (THREADS * _RUN)
    with T.Kernel(tiles, input.shape[0], threads=THREADS) as (tile, batch):
        x = T.alloc_local((STEPS, _RUN), input.dtype)
        sine = T.alloc_local((STEPS, _RUN // 2), sin.dtype)
        cosine = T.alloc_local((STEPS, _RUN // 2), cos.dtype)
        runs = input.shape[1], input.shape[2], input.shape[3] // _RUN
        start = tile * STEPS * THREADS + T.get_thread_binding()
        wait_for_inputs()
        for step in T.unroll(STEPS):
            token, head, run = unravel(start + step * THREADS, runs)
            for j in T.vectorized(_RUN):
                x[step, j] = input[batch, token, head, run * _RUN + j]
            for j in T.vectorized(_RUN // 2):
                sine[step, j] = sin[batch, token, head, run * _RUN // 2 + j]
                cosine[step, j] = cos[batch, token, head, run * _RUN // 2 + j]
        for step in T.unroll(STEPS):
            token, head, run = unravel(start + step * THREADS, runs)
            for j in T.unroll(_RUN // 2):
                first, second = T.float32(x[step, 2 * j]), T.float32(x[step, 2 * j + 1])
                x[step, 2 * j] = first * cosine[step, j] - second * sine[step, j]
                x[step, 2 * j + 1] = first * sine[step, j] + second * cosine[step, j]
            for j in T.vectorized(_RUN):
                output[batch, token, head, run * _RUN + j] = x[step, j]


def accepts(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool) -> bool:
    suited = input.shape[3] % _RUN == 0 and len(input) <= _TALLEST_GRID
    return interleaved and suited and aligned(input)


@autotune(rows.ELEMENTWISE)
def launch(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, _: bool, **config: int) -> None:
    rotary_position_embedding(input, sin, cos, output, **config)
