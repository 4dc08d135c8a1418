"""Persistent programs walk a product's tiles in groups, and move them by tensor descriptors.

A strip beside each tile gives widths that are no power of two, and so waves that fill the GPU.
"""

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
def locate(tile, m, n, BLOCK_M: tl.constexpr, WIDTH: tl.constexpr, GROUP: tl.constexpr):
    down, across = tl.cdiv(m, BLOCK_M), tl.cdiv(n, WIDTH)
    i, j = tl.swizzle2d(tile // across % down, tile % across, down, across, GROUP)
    return tile // (down * across), i * BLOCK_M, j * WIDTH


@triton.jit
def load(matrix, batch, row, col, transposed: tl.constexpr):
    tile = matrix.load([batch, col, row] if transposed else [batch, row, col])
    tile = tile.reshape(tile.shape[1], tile.shape[2])
    return tile.T if transposed else tile


@triton.jit
def add_bias(tile, bias, stride, col, n, beta, alpha):
    cols = col + tl.arange(0, tile.shape[1])[None, :]
    return beta * tl.load(bias + cols * stride, cols < n).to(tl.float32) + alpha * tile


@triton.jit
def store(output, addend, tile, batch, row, col, beta, alpha):
    """By pieces, which frees shared memory for another stage of loads."""
    if tile.shape[1] > output.block_shape[2]:
        halves = tile.reshape(tile.shape[0], 2, tile.shape[1] // 2).permute(0, 2, 1).split()
        store(output, addend, halves[0], batch, row, col, beta, alpha)
        store(output, addend, halves[1], batch, row, col + tile.shape[1] // 2, beta, alpha)
    else:
        result = tile.reshape(output.block_shape)
        if addend is not None:
            result = beta * addend.load([batch, row, col]).to(tl.float32) + alpha * result
        output.store([batch, row, col], result.to(output.dtype))


@triton.jit
def mm_kernel(
    input,
    mat2,
    mat2_strip,
    output,
    addend,
    bias,
    bias_stride,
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
    STRIP: tl.constexpr,
    GROUP: tl.constexpr,
):
    # The stores count tiles on their own, so that the next tile's loads need not wait for them.
    stored = tl.program_id(0) - tl.num_programs(0)
    # In one flat loop, two products would wait for each other.
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=STRIP == 0):
        batch, row, col = locate(tile, m, n, BLOCK_M, BLOCK_N + STRIP, GROUP)
        accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        if STRIP:
            strip = tl.zeros((BLOCK_M, STRIP), tl.float32)
        for block in range(tl.cdiv(k, BLOCK_K)):
            left = load(input, batch, row, block * BLOCK_K, transposed[0])
            right = load(mat2, batch, block * BLOCK_K, col, transposed[1])
            if STRIP:
                beside = load(mat2_strip, batch, block * BLOCK_K, col + BLOCK_N, transposed[1])
                strip = tl.dot(left, beside, strip)
            accumulator = tl.dot(left, right, accumulator)

        stored += tl.num_programs(0)
        batch, row, col = locate(stored, m, n, BLOCK_M, BLOCK_N + STRIP, GROUP)
        if bias is not None:
            accumulator = add_bias(accumulator, bias, bias_stride, col, n, beta, alpha)
            if STRIP:
                strip = add_bias(strip, bias, bias_stride, col + BLOCK_N, n, beta, alpha)
        store(output, addend, accumulator, batch, row, col, beta, alpha)
        if STRIP:
            store(output, addend, strip, batch, row, col + BLOCK_N, beta, alpha)


def describe(matrix: Tensor, rows: int, cols: int) -> TensorDescriptor:
    if column_major(matrix):
        return describe(matrix.mT, cols, rows)
    return TensorDescriptor.from_tensor(
        matrix if matrix.ndim == 3 else matrix[None], [1, rows, cols]
    )


def count_programs(tiles: int, output: Tensor) -> int:
    """No more than it takes to end in as many waves."""
    return triton.cdiv(tiles, triton.cdiv(tiles, multiprocessors(output.device)))


@autotune(spaces.WAVES)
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
    rows, cols, inner, strip = (config[name] for name in ("BLOCK_M", "BLOCK_N", "BLOCK_K", "STRIP"))
    tiles = math.prod(batch) * triton.cdiv(m, rows) * triton.cdiv(n, cols + strip)
    piece, is_bias = strip or cols // 2, addend is not None and spaces.is_bias(addend)
    mm_kernel[(count_programs(tiles, output),)](
        describe(input, rows, inner),
        describe(mat2, inner, cols),
        describe(mat2, inner, strip) if strip else None,
        describe(output, rows, piece),
        None if addend is None or is_bias else describe(addend, rows, piece),
        addend if is_bias else None,
        0 if addend is None else addend.stride(1),
        *(tiles, m, n, input.shape[-1], beta, alpha),
        (column_major(input), column_major(mat2)),
        **config,
    )


def accepts(input: Tensor, mat2: Tensor, output: Tensor) -> bool:
    suited = input.itemsize == 2 and spaces.is_wide_product(output)
    if not suited or capability(input.device) < (9, 0):
        return False
    matrices = (matrix.mT if column_major(matrix) else matrix for matrix in (input, mat2, output))
    return all(map(aligned, matrices)) or worth_aligning(input, mat2, output)


def multiply(
    input: Tensor, mat2: Tensor, output: Tensor, addend: Tensor | None, beta: float, alpha: float
) -> None:
    input, mat2 = (realigned(matrix, aligned, copy) for matrix in (input, mat2))
    if addend is not None and not (spaces.is_bias(addend) or aligned(addend)):
        addend = padded(addend, copy)
    result = output if aligned(output) else empty_aligned(output)[..., : output.shape[-1]]
    launch(input, mat2, result, addend, beta, alpha)
    if result is not output:
        copy(result, output)
