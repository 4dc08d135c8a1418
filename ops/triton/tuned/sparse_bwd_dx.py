"""Where chunks hold whole blocks, the persistent product only has to look each block's start up."""

import math

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.gathering import first_mentions
from ops.triton.tuned.descriptors import describable
from ops.triton.tuned.persistent import count_programs, describe, load, locate, store


@triton.jit
def sparse_bwd_dx_kernel(
    grad_output,
    weight,
    active_chunks,
    output,
    chunks_stride,
    tiles,
    m,
    n,
    k,
    count,
    chunk_size: tl.constexpr,
    CHUNKS: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    places, steps = tl.arange(0, CHUNKS), chunk_size // BLOCK_K
    chunks = first_mentions(active_chunks, chunks_stride, places, count, tl.cdiv(k, chunk_size))
    starts = chunks.to(tl.int32) * chunk_size
    stored = tl.program_id(0) - tl.num_programs(0)
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        _, row, col = locate(tile, m, n, BLOCK_M, BLOCK_N, 8)
        accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for block in range(count * steps):
            inner = tl.sum(tl.where(places == block // steps, starts, 0)) + block % steps * BLOCK_K
            left = load(grad_output, 0, row, inner, False)
            accumulator = tl.dot(left, load(weight, 0, inner, col, False), accumulator)

        stored += tl.num_programs(0)
        _, row, col = locate(stored, m, n, BLOCK_M, BLOCK_N, 8)
        store(output, None, accumulator, 0, row, col, 0.0, 1.0)


def accepts(
    grad_output: Tensor, weight: Tensor, active_chunks: Tensor, output: Tensor, size: int, _: str
) -> bool:
    whole = spaces.has_whole_blocks(weight, active_chunks, output, size)
    return whole and describable(grad_output, weight, output)


@autotune(spaces.WHOLE_CHUNKS)
def launch(
    grad_output: Tensor,
    weight: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    _: str,
    **config: int,
) -> None:
    config["BLOCK_K"] = inner = math.gcd(config["BLOCK_K"], chunk_size)
    (m, n), count = output.shape, len(active_chunks)
    rows, cols = config["BLOCK_M"], config["BLOCK_N"]
    tiles = triton.cdiv(m, rows) * triton.cdiv(n, cols)
    sparse_bwd_dx_kernel[(count_programs(tiles, output),)](
        describe(grad_output, rows, inner),
        describe(weight, inner, cols),
        active_chunks,
        describe(output, rows, cols // 2),
        active_chunks.stride(0),
        *(tiles, m, n, len(weight), count, chunk_size, triton.next_power_of_2(count)),
        **config,
    )
