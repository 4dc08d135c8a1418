import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.gathering import active_rows, first_mentions
from ops.triton.kernels.indexing import span, tile_offsets

TAKES = ("repeats",)


@triton.jit
def distinct_kernel(chunks, output, stride, count, size):
    places = tl.program_id(0) * 32 + tl.arange(0, 32)
    tl.store(output + places, first_mentions(chunks, stride, places, count, size), places < count)


@triton.jit
def sparse_bwd_dx_kernel(
    grad_output,
    weight,
    active_chunks,
    output,
    grad_strides,
    weight_strides,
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
        inner = active_rows(active_chunks, 1, places, count, k, chunk_size)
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
    (m, n), k, count = output.shape, len(weight), len(active_chunks)
    distinct = active_chunks.new_empty(count)
    stride = active_chunks.stride(0)
    distinct_kernel[(triton.cdiv(count, 32),)](active_chunks, distinct, stride, count, k)
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = grad_output.stride(), weight.stride(), output.stride()
    sizes = m, n, k, count, chunk_size
    sparse_bwd_dx_kernel[grid](
        grad_output, weight, distinct, output, *strides, *sizes, precision, **config
    )
