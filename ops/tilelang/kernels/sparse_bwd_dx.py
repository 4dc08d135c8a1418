import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.gathering import (
    chosen_columns,
    chosen_rows,
    first_mention,
    gather_columns,
    gather_rows,
)
from ops.tilelang.kernels.product import Form, Tile, buffers, dot, locate, pipelined, store
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import sparse
from ops.toolkit import autotune

TAKES = ("repeats",)


@jit(chunks="count", output="count")
def distinct(chunks: T.Tensor, output: T.Tensor, size: T.int64) -> None:
    with T.Kernel(T.ceildiv(chunks.shape[0], 32), threads=32) as block:
        place = block * 32 + T.get_thread_binding()
        output[place] = first_mention(chunks, place, size)


@jit(grad_output="m k", weight="k N", active_chunks="count", output="m N")
def sparse_bwd_dx(
    grad_output: T.Tensor,
    weight: T.Tensor,
    active_chunks: T.Tensor,
    output: T.Tensor,
    chunk_size: int,
    form: Form,
    tile: Tile,
) -> None:
    (m, n), k, (count,) = output.shape, weight.shape[0], active_chunks.shape
    across = T.ceildiv(n, tile.BLOCK_N)
    with T.Kernel(T.ceildiv(m, tile.BLOCK_M) * across, threads=tile.THREADS) as block:
        row, col = locate(block, across, tile)
        left, right, result = buffers(weight.dtype, form, tile)
        for step in pipelined(count * chunk_size, tile.BLOCK_K, tile.STAGES):
            start = T.cast(step, row.dtype) * tile.BLOCK_K
            terms = active_chunks, start, tile.BLOCK_K, k, chunk_size
            columns, rows = chosen_columns(*terms), chosen_rows(*terms)
            gather_columns(grad_output, row, columns, left, tile.THREADS)
            gather_rows(weight, rows, col, right, tile.THREADS)
            dot(left, right, result, form)
        store(result, output, (row, col))


@autotune(sparse.SPARSE_DX)
def launch(
    grad_output: Tensor,
    weight: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    precision: str,
    **config: int,
) -> None:
    chunks = active_chunks.new_empty(len(active_chunks))
    distinct(active_chunks, chunks, len(weight))
    sparse_bwd_dx(grad_output, weight, chunks, output, chunk_size, Form(precision), Tile(**config))
