"""Persistent programs walk a product's tiles in groups, and move them by tensor descriptors."""

import math

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ops.shared import spaces
from ops.shared.machine.hardware import capability, multiprocessors
from ops.shared.tuning import autotune
from ops.shared.views.relayout import column_major, empty_aligned, padded, realigned, worth_aligning
from ops.triton.tuned.copying import copy
from ops.triton.tuned.descriptors import aligned


@triton.jit
def locate(tile, m, n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, GROUP: tl.constexpr):
    down, across = tl.cdiv(m, BLOCK_M), tl.cdiv(n, BLOCK_N)
    i, j = tl.swizzle2d(tile // across % down, tile % across, down, across, GROUP)
    return tile // (down * across), i * BLOCK_M, j * BLOCK_N


@triton.jit
def load(matrix, batch, row, col, transposed: tl.constexpr):
    tile = matrix.load([batch, col, row] if transposed else [batch, row, col])
    tile = tile.reshape(tile.shape[1], tile.shape[2])
    return tile.T if transposed else tile


@triton.jit
def mm_kernel(
    input,
    mat2,
    output,
    addend,
    tiles,
    m,
    n,
    k,
    beta,
    alpha,
    transposed: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP: tl.constexpr,
):
    # The stores count tiles on their own, so that the next tile's loads need not wait for them.
    stored = tl.program_id(0) - tl.num_programs(0)
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        batch, row, col = locate(tile, m, n, BLOCK_M, BLOCK_N, GROUP)
        accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for block in range(tl.cdiv(k, BLOCK_K)):
            left = load(input, batch, row, block * BLOCK_K, transposed[0])
            right = load(mat2, batch, block * BLOCK_K, col, transposed[1])
            accumulator = tl.dot(left, right, accumulator)

        stored += tl.num_programs(0)
        batch, row, col = locate(stored, m, n, BLOCK_M, BLOCK_N, GROUP)
        # Storing by halves frees shared memory for another stage of loads.
        halves = accumulator.reshape(BLOCK_M, 2, BLOCK_N // 2).permute(0, 2, 1).split()
        for half in tl.static_range(2):
            left_edge = col + half * (BLOCK_N // 2)
            result = halves[half].reshape(1, BLOCK_M, BLOCK_N // 2)
            if addend is not None:
                top = row if addend.block_shape[1] > 1 else 0
                result = beta * addend.load([batch, top, left_edge]).to(tl.float32) + alpha * result
            output.store([batch, row, left_edge], result.to(output.dtype))


def describe(matrix: Tensor, rows: int, cols: int) -> TensorDescriptor:
    if column_major(matrix):
        return describe(matrix.mT, cols, rows)
    return TensorDescriptor.from_tensor(
        matrix if matrix.ndim == 3 else matrix[None], [1, rows, cols]
    )


@autotune(spaces.GROUPED)
def launch(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    **config: int,
) -> None:
    *batch, m, n = output.shape
    rows, cols, inner = config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"]
    tiles = math.prod(batch) * triton.cdiv(m, rows) * triton.cdiv(n, cols)
    waves = triton.cdiv(tiles, multiprocessors(output.device))
    mm_kernel[(triton.cdiv(tiles, waves),)](
        describe(input, rows, inner),
        describe(mat2, inner, cols),
        describe(output, rows, cols // 2),
        None if addend is None else describe(addend, rows if addend.shape[0] > 1 else 1, cols // 2),
        tiles,
        m,
        n,
        input.shape[-1],
        beta,
        alpha,
        (column_major(input), column_major(mat2)),
        **config,
    )


def accepts(input: Tensor, mat2: Tensor, output: Tensor) -> bool:
    if capability(input.device) < (9, 0) or input.itemsize != 2 or min(output.shape[-2:]) < 128:
        return False
    matrices = (matrix.mT if column_major(matrix) else matrix for matrix in (input, mat2, output))
    return all(map(aligned, matrices)) or worth_aligning(input, mat2, output)


def multiply(
    input: Tensor, mat2: Tensor, output: Tensor, addend: Tensor | None, beta: float, alpha: float
) -> None:
    input, mat2 = (realigned(matrix, aligned, copy) for matrix in (input, mat2))
    if addend is not None:
        addend = addend[0][None] if addend.stride(0) == 0 else addend  # A bias stays one row.
        addend = addend if aligned(addend) else padded(addend, copy)
    result = output if aligned(output) else empty_aligned(output)
    launch(input, mat2, result, addend, beta, alpha)
    if result is not output:
        copy(result, output)
