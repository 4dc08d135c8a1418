import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.gathering import by_vectors, chosen_columns, chosen_rows, gather_columns
from ops.tilelang.kernels.product import Form, Tile, buffers, dot, load, locate, pipelined, staged
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import sparse
from ops.toolkit import autotune


@T.macro
def compute_active_rows(input, grad_output, active_chunks, output, chunk_size, corner, form, tile):
    (k, m), (place, col) = grad_output.shape, corner
    columns = chosen_columns(active_chunks, place, tile.BLOCK_M, m, chunk_size)
    left, right, accumulator = buffers(input.dtype, form, tile)
    for step in pipelined(k, tile.BLOCK_K, tile.STAGES):
        start = T.cast(step, place.dtype) * tile.BLOCK_K
        gather_columns(grad_output, start, columns, left, tile.THREADS)
        load(input, (start, col), right, form)
        dot(left, right, accumulator, form)

    result = staged(accumulator, output.dtype)
    rows = chosen_rows(active_chunks, place, tile.BLOCK_M, m, chunk_size)
    layout = by_vectors(result.shape, result.dtype, tile.THREADS)
    for i, j in T.Parallel(*result.shape, loop_layout=layout):
        output[rows[i], col + j] = result[i, j]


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
    down = T.ceildiv(active_chunks.shape[0] * chunk_size, tile.BLOCK_M)
    across = T.ceildiv(output.shape[1], tile.BLOCK_N)
    with T.Kernel(down * across, threads=tile.THREADS) as block:
        corner = locate(block, across, tile)
        compute_active_rows(
            input, grad_output, active_chunks, output, chunk_size, corner, form, tile
        )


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
    sparse_bwd_dw(input, grad_output, active_chunks, output.zero_(), chunk_size, form, tile)
