import tilelang.language as T
from torch import Tensor

from ops.tilelang.kernels.gathering import chosen_columns, chosen_rows, gather_columns
from ops.tilelang.runtime import jit
from ops.tilelang.spaces import sparse
from ops.toolkit import autotune


@jit(grad_output="m n", active_chunks="count", output="n")
def sparse_bwd_dbias(
    grad_output: T.Tensor,
    active_chunks: T.Tensor,
    output: T.Tensor,
    chunk_size: int,
    BLOCK_M: int,
    BLOCK_N: int,
    THREADS: int,
) -> None:
    (m, n), (count,) = grad_output.shape, active_chunks.shape
    with T.Kernel(T.ceildiv(count * chunk_size, BLOCK_N), threads=THREADS) as block:
        columns = chosen_columns(active_chunks, block * BLOCK_N, BLOCK_N, n, chunk_size)
        terms = T.alloc_fragment((BLOCK_M, BLOCK_N), grad_output.dtype)
        totals = T.alloc_fragment((BLOCK_M, BLOCK_N), T.float32)
        total = T.alloc_fragment(BLOCK_N, T.float32)
        T.clear(totals)
        for step in T.serial(T.ceildiv(m, BLOCK_M)):
            gather_columns(grad_output, step * BLOCK_M, columns, terms, THREADS)
            for i, j in T.Parallel(BLOCK_M, BLOCK_N):
                totals[i, j] += terms[i, j]
        T.reduce_sum(totals, total, dim=0)
        rows = chosen_rows(active_chunks, block * BLOCK_N, BLOCK_N, n, chunk_size)
        for j in T.Parallel(BLOCK_N):
            output[rows[j]] = total[j]


@autotune(sparse.SPARSE_DBIAS)
def launch(
    grad_output: Tensor, active_chunks: Tensor, output: Tensor, chunk_size: int, **config: int
) -> None:
    sparse_bwd_dbias(grad_output, active_chunks, output, chunk_size, **config)
