import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.gathering import active_rows
from ops.triton.kernels.indexing import span, tile_offsets


@triton.jit
def sparse_bwd_dx_kernel(
    grad_output,
    weight,
    active_chunks,
    output,
    grad_strides,
    weight_strides,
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
    rows = span(tl.program_id(0) // tl.cdiv(n, BLOCK_N), BLOCK_M)
    cols = span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)
    accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
    for block in range(tl.cdiv(count * chunk_size, BLOCK_K)):
        places = block * BLOCK_K + tl.arange(0, BLOCK_K)
        inner = active_rows(active_chunks, chunks_stride, places, count, k, chunk_size)
        mask = (rows[:, None] < m) & (inner[None, :] < k)
        left = tl.load(grad_output + tile_offsets(rows, inner, grad_strides), mask, other=0)
        mask = (inner[:, None] < k) & (cols[None, :] < n)
        right = tl.load(weight + tile_offsets(inner, cols, weight_strides), mask, other=0)
        accumulator = tl.dot(left, right, accumulator, input_precision=precision)
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(output + tile_offsets(rows, cols, output_strides), accumulator, mask)


@autotune(spaces.SPARSE_DX)
def launch(
    grad_output: Tensor,
    weight: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    precision: str,
    **config: int,
) -> None:
    m, n = output.shape
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = grad_output.stride(), weight.stride(), active_chunks.stride(0), output.stride()
    sizes = m, n, len(weight), len(active_chunks), chunk_size
    sparse_bwd_dx_kernel[grid](
        grad_output, weight, active_chunks, output, *strides, *sizes, precision, **config
    )
