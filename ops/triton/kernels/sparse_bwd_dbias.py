import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.gathering import active_rows
from ops.triton.kernels.indexing import span, tile_offsets


@triton.jit
def sparse_bwd_dbias_kernel(
    grad_output,
    active_chunks,
    output,
    grad_strides,
    chunks_stride,
    m,
    n,
    count,
    chunk_size: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    places = span(tl.program_id(0), BLOCK_N)
    cols = active_rows(active_chunks, chunks_stride, places, count, n, chunk_size)
    total = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for block in range(tl.cdiv(m, BLOCK_M)):
        rows = span(block, BLOCK_M)
        mask = (rows[:, None] < m) & (cols[None, :] < n)
        total += tl.load(grad_output + tile_offsets(rows, cols, grad_strides), mask, other=0)
    tl.store(output + cols, tl.sum(total, 0), cols < n)


@autotune(spaces.SPARSE_DBIAS)
def launch(
    grad_output: Tensor, active_chunks: Tensor, output: Tensor, chunk_size: int, **config: int
) -> None:
    (m, n), count = grad_output.shape, len(active_chunks)
    grid = (triton.cdiv(count * chunk_size, config["BLOCK_N"]),)
    strides = grad_output.stride(), active_chunks.stride(0)
    sparse_bwd_dbias_kernel[grid](
        grad_output, active_chunks, output, *strides, m, n, count, chunk_size, **config
    )
