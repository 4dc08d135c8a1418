"""While the first programs compute the active rows, the others fill the rest with zeros."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.kernels.sparse_bwd_dw import sparse_bwd_dw_kernel as compute_active_rows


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
    block = tl.program_id(0) // tl.cdiv(n, BLOCK_N) - tl.cdiv(count * chunk_size, BLOCK_M)
    if block < 0:
        tensors = input, grad_output, active_chunks, output
        strides = input_strides, grad_strides, chunks_stride, output_strides
        compute_active_rows(
            *tensors, *strides, m, n, k, count, chunk_size, precision, BLOCK_M, BLOCK_N, BLOCK_K
        )
    else:
        rows, cols = span(block, BLOCK_M), span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)
        idle = rows[:, None] < m
        for place in range(count):
            chunk = tl.load(active_chunks + tl.cast(place, tl.int64) * chunks_stride)
            idle &= rows[:, None] // chunk_size != chunk
        tl.store(output + tile_offsets(rows, cols, output_strides), 0, idle & (cols[None, :] < n))


def accepts(input: Tensor, grad_output: Tensor, active_chunks: Tensor, *_: object) -> bool:
    # Beside a longer product, the zeros cost too little to matter.
    return input.itemsize == 2 and len(active_chunks) <= 16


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
    blocks = triton.cdiv(count * chunk_size, config["BLOCK_M"]) + triton.cdiv(m, config["BLOCK_M"])
    strides = input.stride(), grad_output.T.stride(), active_chunks.stride(0), output.stride()
    sizes = m, n, len(input), count, chunk_size
    sparse_bwd_dw_kernel[(blocks * triton.cdiv(n, config["BLOCK_N"]),)](
        input, grad_output, active_chunks, output, *strides, *sizes, precision, **config
    )
