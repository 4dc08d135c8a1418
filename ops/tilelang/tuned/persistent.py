"""Blocks stay for many tiles of a product, and their producer loads on while one is stored."""

import math
from typing import NamedTuple

import tilelang.language as T
import torch
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import once, split
from ops.tilelang.kernels.product import describable, factors, oriented, stored
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import products
from ops.tilelang.tuned import pipeline
from ops.tilelang.tuned.copying import copy, realigned
from ops.tilelang.tuned.pipeline import FULL_ROW, ROWS, WARP, WARPGROUP, Ring
from ops.toolkit import autotune, empty_aligned, multiprocessors, split_inner, worth_aligning

_BAND, _LINE = 16, 64  # The rows of tiles that run together, and the elements of a cache line.


class Schedule(NamedTuple):
    BLOCK_M: int
    BLOCK_N: int
    BLOCK_K: int
    STAGES: int

    @property
    def consumers(self) -> int:
        return self.BLOCK_M // ROWS * WARPGROUP

    @property
    def threads(self) -> int:
        return self.consumers + WARPGROUP

    def blocks(self, output: Tensor, batches: int, m: int, n: int) -> int:
        """No more than it takes to end in as many waves."""
        tiles = batches * math.ceil(m / self.BLOCK_M) * math.ceil(n / self.BLOCK_N)
        waves = math.ceil(tiles / multiprocessors(output.device))
        return math.ceil(tiles / waves)


@T.macro
def locate(tile, down, across, plan):
    batch, place = split(tile, down * across)
    i, j = pipeline.in_bands(place, down, across, _BAND)
    return batch, i * plan.BLOCK_M, j * plan.BLOCK_N


@T.macro
def accumulate(ring, lefts, rights, transposed, result, steps):
    """A step's product starts before the last one has ended."""
    for step in T.serial(steps):
        stage = ring.take()
        options = *transposed, FULL_ROW
        T.wgmma_gemm(lefts[stage, :, :], rights[stage, :, :], result, *options, step == 0)
        T.wait_wgmma(1)
        if step > 0:
            ring.release()
    pipeline.wait_for(result, 0)
    ring.release()


@T.macro
def multiply_tiles(input, mat2, transposed, output, steps, start_of, added, blocks, plan):
    """A step takes the terms from `start_of(step)` on. `added` is an addend, beta and alpha."""
    (batches, m, n), (addend, beta, alpha) = output.shape, added
    rows, cols, inner, stages = plan
    lefts = T.alloc_shared((stages, *oriented(rows, inner, transposed[0])), input.dtype)
    rights = T.alloc_shared((stages, *oriented(inner, cols, transposed[1])), input.dtype)
    result = T.alloc_fragment((rows, cols), T.float32)
    ring = Ring(stages, plan.consumers)
    down, across = once(T.ceildiv(m, rows)), once(T.ceildiv(n, cols))
    tile = T.alloc_var(T.int32, T.get_block_binding())
    thread = T.get_thread_binding()

    if thread >= plan.consumers:
        pipeline.give_registers(rows)
        if thread < plan.consumers + WARP:
            while tile < batches * down * across:
                batch, row, col = locate(tile, down, across, plan)
                for step in T.serial(steps):
                    start = start_of(step)
                    ring.reserve()
                    ring.load(input, (batch, *oriented(row, start, transposed[0])), lefts)
                    ring.load(mat2, (batch, *oriented(start, col, transposed[1])), rights)
                    ring.commit()
                if addend is not None:
                    for i, j in T.grid(rows // WARP, T.ceildiv(cols, _LINE)):
                        line = T.min(row + i * WARP + thread % WARP, m - 1)
                        T.prefetch_l2(addend[line, T.min(col + j * _LINE, n - 1)])
                tile += blocks
    else:
        pipeline.take_registers(rows)
        while tile < batches * down * across:
            batch, row, col = locate(tile, down, across, plan)
            accumulate(ring, lefts, rights, transposed, result, steps)
            if addend is not None:
                for i, j in T.Parallel(rows, cols):
                    result[i, j] = beta * addend[row + i, col + j] + alpha * result[i, j]
            pipeline.store(result, output, (batch,), row, col)
            tile += blocks
        T.tma_store_wait()


@jit(input="b p q", mat2="b r s", output="b m n", addend="m n")
def persistent(
    input: T.Tensor,
    mat2: T.Tensor,
    transposed: tuple[bool, bool],
    output: T.Tensor,
    addend: "T.Tensor | None",
    beta: T.float32,
    alpha: T.float32,
    blocks: T.int32,
    plan: Schedule,
) -> None:
    T.annotate_pass_configs(pipeline.OWN_BARRIERS)
    steps = T.ceildiv(input.shape[1 if transposed[0] else 2], plan.BLOCK_K)
    with T.Kernel(blocks, threads=plan.threads):
        wait_for_inputs()
        start_of, added = lambda step: step * plan.BLOCK_K, (addend, beta, alpha)
        multiply_tiles(input, mat2, transposed, output, steps, start_of, added, blocks, plan)


@jit(partials="PARTS m n", addend="m n", output="m n")
def add_up(
    partials: T.Tensor,
    addend: "T.Tensor | None",
    output: T.Tensor,
    beta: T.float32,
    alpha: T.float32,
) -> None:
    (parts, m, n), width = partials.shape, 512
    with T.Kernel(T.ceildiv(n, width), m) as (block, row):
        wait_for_inputs()
        total = T.alloc_fragment(width, T.float32)
        T.clear(total)
        for part in T.unroll(parts):
            for j in T.Parallel(width):
                total[j] += alpha * partials[part, row, block * width + j]
        if addend is not None:
            for j in T.Parallel(width):
                total[j] += beta * addend[row, block * width + j]
        T.copy(total, output[row, block * width])


def start(input: Tensor, mat2: Tensor, output: Tensor, *added: object, plan: Schedule) -> None:
    input, mat2, output = (one if one.ndim == 3 else one[None] for one in (input, mat2, output))
    *views, form = factors(input, mat2, "ieee")
    persistent(*views, form.transposed, output, *added, plan.blocks(output, *output.shape), plan)


@autotune(products.PERSISTENT)
def launch(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    SPLIT_K: int,
    **config: int,
) -> None:
    """Where tiles are too few to fill the GPU, the parts of the sum become a batch."""
    if SPLIT_K == 1 or output.ndim == 3:
        start(input, mat2, output, addend, beta, alpha, plan=Schedule(**config))
        return
    lefts, rights = split_inner(input, mat2, SPLIT_K)
    partials = output.new_empty(len(lefts), *output.shape, dtype=torch.float32)
    start(lefts, rights, partials, None, 0.0, 1.0, plan=Schedule(**config))
    add_up(partials, addend, output, beta, alpha)


def accepts(input: Tensor, mat2: Tensor, output: Tensor) -> bool:
    suited = pipeline.on_hopper(input) and input.itemsize == 2 and output.shape[-1] >= 64
    in_place = describable(stored(input), stored(mat2), output)
    return suited and (in_place or worth_aligning(input, mat2, output))


def multiply(
    input: Tensor, mat2: Tensor, output: Tensor, addend: Tensor | None, beta: float, alpha: float
) -> None:
    result = output if describable(output) else empty_aligned(output)[..., : output.shape[-1]]
    launch(realigned(input), realigned(mat2), result, addend, beta, alpha)
    if result is not output:
        copy(result, output)
