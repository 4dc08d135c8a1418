"""Copies into a layout that a tuned path reads faster."""

import math

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.dependent_launch import wait_for_inputs
from ops.tilelang.kernels.indexing import split, unravel
from ops.tilelang.kernels.product import describable
from ops.tilelang.runtime import jit
from ops.toolkit import column_major, empty_aligned

_ELEMENTS = 4096  # Of a tile.


@T.macro
def copy_tiles(input, output, rows, cols, transposed):
    leading, (m, n) = output.shape[:-2], output.shape[-2:]
    down, across = T.ceildiv(m, rows), T.ceildiv(n, cols)
    with T.Kernel(math.prod(leading) * down * across, threads=256) as block:
        wait_for_inputs()
        band, col = split(block, across)
        matrix, row = split(band, down)
        batch = unravel(matrix, leading) if len(leading) else ()
        if transposed:
            # Odd rows spread a column over the banks.
            tile = T.alloc_shared((cols, rows | 1), input.dtype)
            for j, i in T.Parallel(cols, rows):
                tile[j, i] = input[(*batch, row * rows + i, col * cols + j)]
        for i, j in T.Parallel(rows, cols):
            place = *batch, row * rows + i, col * cols + j
            output[place] = tile[j, i] if transposed else input[place]


@jit(input="... m n", output="... m width")
def copy_rows(input: T.Tensor, output: T.Tensor, cols: int) -> None:
    copy_tiles(input, output, _ELEMENTS // cols, cols, False)


@jit(input="b ... N", output="b ... WIDTH")
def copy_columns(input: T.Tensor, output: T.Tensor, rows: int, cols: int) -> None:
    copy_tiles(input, output, rows, cols, True)


def copy(input: Tensor, output: Tensor) -> None:
    """The rows of `output` may be longer, and then end in zeros."""
    m, width = output.shape[-2:]
    cols = 1 << (width - 1).bit_length()
    if column_major(input):
        # Few rows, such as a window's, are taken whole, so that a tile is adjacent in memory.
        cols = min(cols, 64 if m > 16 else 512)
        copy_columns(input, output, min(m, _ELEMENTS // cols) if m > 16 else m, cols)
    else:
        copy_rows(input, output, min(cols, 512))


def padded(tensor: Tensor) -> Tensor:
    buffer = empty_aligned(tensor)
    copy(tensor, buffer)
    return buffer


def realigned(matrix: Tensor) -> Tensor:
    """`matrix` if a tensor map describes its rows or its columns, and otherwise a copy."""
    if column_major(matrix):
        return realigned(matrix.mT).mT
    return matrix if describable(matrix) else padded(matrix)[..., : matrix.shape[-1]]
