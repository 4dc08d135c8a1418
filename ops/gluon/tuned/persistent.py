"""Programs stay, and walk a product's tiles in groups. A producer warp feeds their warpgroups.

Each warpgroup has 64 rows of the tile. An addend comes through the left factor's buffers.
"""

import math

import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import (
    fence_async_shared,
    tma,
    warpgroup_mma,
    warpgroup_mma_wait,
)

from ops.gluon import spaces
from ops.gluon.kernels.tiles import new_sums
from ops.gluon.runtime import describable, describe, on_hopper
from ops.gluon.tuned import rings
from ops.gluon.tuned.copying import copy, realigned
from ops.gluon.tuned.rings import PANEL
from ops.toolkit import autotune, column_major, empty_aligned, multiprocessors, worth_aligning


@gluon.jit
def count_tiles(output, BLOCK_M: gl.constexpr, BLOCK_N: gl.constexpr):
    return output.shape[0] * gl.cdiv(output.shape[1], BLOCK_M) * gl.cdiv(output.shape[2], BLOCK_N)


@gluon.jit
def locate(tile, output, band, BLOCK_M: gl.constexpr, BLOCK_N: gl.constexpr):
    """Tiles run down each `band` of rows first, and so share their factors in the L2 cache."""
    down, across = gl.cdiv(output.shape[1], BLOCK_M), gl.cdiv(output.shape[2], BLOCK_N)
    batch, place = tile // (down * across), tile % (down * across)
    first = place // (band * across) * band
    rest, height = place - first * across, gl.minimum(band, down - first)
    return batch, (first + rest % height) * BLOCK_M, rest // height * BLOCK_N


@gluon.jit
def corner(batch, row, col, transposed: gl.constexpr):
    return (batch, col, row) if transposed else (batch, row, col)


@gluon.jit
def factor(buffer, transposed: gl.constexpr):
    return buffer.permute((1, 0)) if transposed else buffer


@gluon.jit
def produce(
    input,
    mat2,
    output,
    addend,
    pipeline,
    k,
    band,
    transposed: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
):
    left, right, ring = pipeline
    GROUPS: gl.constexpr = BLOCK_M // PANEL
    LEFT_BYTES: gl.constexpr = GROUPS * input.block_type.nbytes
    turn = 0
    for tile in range(gl.program_id(0), count_tiles(output, BLOCK_M, BLOCK_N), gl.num_programs(0)):
        batch, row, col = locate(tile, output, band, BLOCK_M, BLOCK_N)
        for start in range(0, k, PANEL):
            stage = rings.claim(ring, turn, LEFT_BYTES + mat2.block_type.nbytes)
            for group in gl.static_range(GROUPS):
                at = corner(batch, row + group * PANEL, start, transposed[0])
                rings.fill(ring, stage, left.index(stage * GROUPS + group), input, at)
            at = corner(batch, start, col, transposed[1])
            rings.fill(ring, stage, right.index(stage), mat2, at)
            turn += 1
        if addend is not None:
            for start in range(col, col + BLOCK_N, PANEL):
                stage = rings.claim(ring, turn, LEFT_BYTES)
                for group in gl.static_range(GROUPS):
                    at = (batch, row + group * PANEL, start)
                    rings.fill(ring, stage, left.index(stage * GROUPS + group), addend, at)
                turn += 1


@gluon.jit
def step(pipeline, turn, sums, group: gl.constexpr, transposed: gl.constexpr, adding: gl.constexpr):
    """It returns once the step before has ended."""
    left, right, ring = pipeline
    stage = rings.take(ring, turn)
    a = factor(left.index(stage * (left.shape[0] // right.shape[0]) + group), transposed[0])
    b = factor(right.index(stage), transposed[1])
    running = warpgroup_mma(a, b, sums, use_acc=adding, is_async=True)
    return warpgroup_mma_wait(1, deps=[running]), stage


@gluon.jit
def add(panel, pipeline, turn, beta, alpha, group: gl.constexpr):
    left, right, ring = pipeline
    stage = rings.take(ring, turn)
    given = left.index(stage * (left.shape[0] // right.shape[0]) + group).load(panel.type.layout)
    fence_async_shared()
    rings.release(ring, stage)
    return beta * given.to(gl.float32) + alpha * panel


@gluon.jit
def consume(
    output,
    addend,
    bias,
    bias_stride,
    pipeline,
    staging,
    k,
    band,
    beta,
    alpha,
    group: gl.constexpr,
    transposed: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
):
    ring, turn, sums = pipeline[2], 0, new_sums(PANEL, BLOCK_N, output.dtype)
    results, batch, row, col = rings.panels(sums.to(output.dtype)), 0, 0, 0
    tiles = count_tiles(output, BLOCK_M, BLOCK_N)
    gl.assume(gl.program_id(0) < tiles)  # As in `accumulate`.
    for tile in range(gl.program_id(0), tiles, gl.num_programs(0)):
        sums, stage = step(pipeline, turn, sums, group, transposed, False)
        turn += 1
        earlier = (batch, row + group * PANEL, col)
        batch, row, col = locate(tile, output, band, BLOCK_M, BLOCK_N)
        if bias is not None:
            cols = col + gl.arange(0, BLOCK_N, gl.BlockedLayout([1], [32], [4], [0]))
            offsets = gl.load(bias + cols.to(gl.int64) * bias_stride, cols < output.shape[2])

        # The tile before is stored a panel in four steps. All at once, it would stall the products.
        for place in gl.static_range(len(results)):
            if tile > gl.program_id(0):
                rings.store_panel(output, earlier, results, place, staging)
            end = k if place == len(results) - 1 else gl.minimum(k, (4 * place + 5) * PANEL)
            for _start in range((4 * place + 1) * PANEL, end, PANEL):
                before = stage
                sums, stage = step(pipeline, turn, sums, group, transposed, True)
                rings.release(ring, before)
                turn += 1
        sums = warpgroup_mma_wait(0, deps=[sums])
        rings.release(ring, stage)

        if bias is not None:
            spread = gl.convert_layout(offsets, gl.SliceLayout(0, sums.type.layout))
            sums = beta * spread[None, :].to(gl.float32) + alpha * sums
        panels = rings.panels(sums)
        if addend is not None:
            panels = [
                add(panels[index], pipeline, turn + index, beta, alpha, group)
                for index in (0, 1, 2, 3)[: len(panels)]
            ]
            turn += len(panels)
        results = [panel.to(output.dtype) for panel in panels]
    rings.store(output, (batch, row + group * PANEL, col), results, staging)
    tma.store_wait(0)


@gluon.jit(do_not_specialize=["k", "band"])
def mm_kernel(
    input,
    mat2,
    output,
    addend,
    bias,
    bias_stride,
    k,
    band,
    beta,
    alpha,
    transposed: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
    STAGES: gl.constexpr,
):
    GROUPS: gl.constexpr = BLOCK_M // PANEL
    left, right = rings.buffers(input, STAGES * GROUPS), rings.buffers(mat2, STAGES)
    pipeline = (left, right, rings.new_ring(STAGES, GROUPS))
    gl.warp_specialize(
        [
            (
                consume,
                (
                    output,
                    addend,
                    bias,
                    bias_stride,
                    pipeline,
                    rings.new_staging(output, BLOCK_N),
                    k,
                    band,
                    beta,
                    alpha,
                    group,
                    transposed,
                    BLOCK_M,
                    BLOCK_N,
                ),
            )
            if group < GROUPS
            else (
                produce,
                (input, mat2, output, addend, pipeline, k, band, transposed, BLOCK_M, BLOCK_N),
            )
            for group in (0, 1, 2)[: GROUPS + 1]
        ],
        rings.warps(GROUPS),
        rings.registers(GROUPS),
    )


def _by_rows(matrix: Tensor) -> Tensor:
    return matrix.mT if column_major(matrix) else matrix


def _realigned(matrix: Tensor) -> Tensor:
    return realigned(matrix.mT).mT if column_major(matrix) else realigned(matrix)


def _describe(matrix: Tensor, rows: int = 64, cols: int = 64) -> object:
    box = (cols, rows) if column_major(matrix) else (rows, cols)
    return describe(_by_rows(matrix if matrix.ndim == 3 else matrix[None]), *box)


@autotune(spaces.WAVES)
def launch(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    *,
    BAND: int,
    **config: int,
) -> None:
    *batch, m, n = output.shape
    tiles = math.prod(batch) * triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"])
    waves = triton.cdiv(tiles, multiprocessors(output.device))
    bias = addend if addend is not None and addend.stride(0) == 0 else None
    mm_kernel[(triton.cdiv(tiles, waves),)](
        _describe(input),
        _describe(mat2, cols=config["BLOCK_N"]),
        _describe(output),
        None if addend is None or addend is bias else _describe(addend),
        bias,
        0 if bias is None else bias.stride(1),
        *(input.shape[-1], BAND, beta, alpha),
        (column_major(input), column_major(mat2)),
        **config,
    )


def accepts(input: Tensor, mat2: Tensor, output: Tensor) -> bool:
    matrices = map(_by_rows, (input, mat2, output))
    suited = on_hopper(input) and input.itemsize == 2
    return suited and (all(map(describable, matrices)) or worth_aligning(input, mat2, output))


def multiply(
    input: Tensor, mat2: Tensor, output: Tensor, addend: Tensor | None, beta: float, alpha: float
) -> None:
    input, mat2 = _realigned(input), _realigned(mat2)
    if addend is not None and addend.stride(0):
        addend = realigned(addend)
    result = output if describable(output) else empty_aligned(output)[..., : output.shape[-1]]
    launch(input, mat2, result, addend, beta, alpha)
    if result is not output:
        copy(result, output)
