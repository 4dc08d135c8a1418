import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.gathering import active_rows
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.kernels.mm import product


@triton.jit
def sparse_bwd_dw_kernel(
    input,
    grad_output,
    active_chunks,
    output,
    input_strides,
    grad_strides,
    chunks_stride,
    output_strides,
    m,
    n,
    k,
    count,
    chunk_size: tl.constexpr,
    precision: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    places = span(tl.program_id(0) // tl.cdiv(n, BLOCK_N), BLOCK_M)
    cols = span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)
    rows = active_rows(active_chunks, chunks_stride, places, count, m, chunk_size)
    result = product(
        grad_output, input, grad_strides, input_strides, rows, cols, m, n, k, precision, BLOCK_K
    )
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(output + tile_offsets(rows, cols, output_strides), result, mask)


@autotune(spaces.SPARSE_DW)
def launch(
    input: Tensor,
    grad_output: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    precision: str,
    **config: int,
) -> None:
    (m, n), count = output.shape, len(active_chunks)
    grid = (triton.cdiv(count * chunk_size, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), grad_output.T.stride(), active_chunks.stride(0), output.stride()
    sizes = m, n, len(input), count, chunk_size
    sparse_bwd_dw_kernel[grid](
        input, grad_output, active_chunks, output.zero_(), *strides, *sizes, precision, **config
    )
