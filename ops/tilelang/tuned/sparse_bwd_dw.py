"""While the first blocks compute the active rows, the others fill the rest with zeros."""

import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.gathering import by_vectors
from ops.tilelang.kernels.product import Form, Tile, locate
from ops.tilelang.kernels.sparse_bwd_dw import compute_active_rows
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import sparse
from ops.toolkit import autotune


@T.macro
def clear_idle_rows(active_chunks, output, chunk_size, corner, tile):
    (row, col), shape = corner, (tile.BLOCK_M, tile.BLOCK_N)
    mentions = T.alloc_fragment(tile.BLOCK_M, T.int32)
    T.clear(mentions)
    for place in T.serial(active_chunks.shape[0]):
        for i in T.Parallel(tile.BLOCK_M):
            mentions[i] += T.int32(active_chunks[place] == (row + i) // chunk_size)
    for i, j in T.Parallel(*shape, loop_layout=by_vectors(shape, output.dtype, tile.THREADS)):
        if mentions[i] == 0:
            output[row + i, col + j] = 0


@jit(input="k N", grad_output="k m", active_chunks="count", output="m N")
def sparse_bwd_dw(
    input: T.Tensor,
    grad_output: T.Tensor,
    active_chunks: T.Tensor,
    output: T.Tensor,
    chunk_size: int,
    form: Form,
    tile: Tile,
) -> None:
    (m, n), (count,) = output.shape, active_chunks.shape
    across = T.ceildiv(n, tile.BLOCK_N)
    computing = T.ceildiv(count * chunk_size, tile.BLOCK_M) * across
    with T.Kernel(computing + T.ceildiv(m, tile.BLOCK_M) * across, threads=tile.THREADS) as block:
        if block < computing:
            tensors = input, grad_output, active_chunks, output
            compute_active_rows(*tensors, chunk_size, locate(block, across, tile), form, tile)
        else:
            corner = locate(block - computing, across, tile)
            clear_idle_rows(active_chunks, output, chunk_size, corner, tile)


def accepts(input: Tensor, grad_output: Tensor, active_chunks: Tensor, *_: object) -> bool:
    # Beside a longer product, the zeros cost too little to matter.
    return input.itemsize == 2 and len(active_chunks) <= 16


@autotune(sparse.SPARSE_DW)
def launch(
    input: Tensor,
    grad_output: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    precision: str,
    **config: int,
) -> None:
    form, tile = Form(precision, transposed=(True, False)), Tile(**config)
    sparse_bwd_dw(input, grad_output, active_chunks, output, chunk_size, form, tile)
