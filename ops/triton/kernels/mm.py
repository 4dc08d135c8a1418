import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span, tile_offsets


@triton.jit
def product(
    input,
    mat2,
    input_strides,
    mat2_strides,
    rows,
    cols,
    m,
    n,
    k,
    precision: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    inner = tl.arange(0, BLOCK_K)
    input += tile_offsets(rows, inner, input_strides)
    mat2 += tile_offsets(inner, cols, mat2_strides)
    accumulator = tl.zeros((rows.shape[0], cols.shape[0]), tl.float32)
    for start in range(0, k, BLOCK_K):
        left = tl.load(input, (rows[:, None] < m) & (inner[None, :] < k - start), other=0)
        right = tl.load(mat2, (inner[:, None] < k - start) & (cols[None, :] < n), other=0)
        accumulator = tl.dot(left, right, accumulator, input_precision=precision)
        input += tl.cast(input_strides[-1], tl.int64) * BLOCK_K
        mat2 += tl.cast(mat2_strides[-2], tl.int64) * BLOCK_K
    return accumulator


@triton.jit
def mm_kernel(
    input,
    mat2,
    output,
    input_strides,
    mat2_strides,
    output_strides,
    m,
    n,
    k,
    precision: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    rows = span(tl.program_id(0) // tl.cdiv(n, BLOCK_N), BLOCK_M)
    cols = span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)
    result = product(
        input, mat2, input_strides, mat2_strides, rows, cols, m, n, k, precision, BLOCK_K
    )
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(output + tile_offsets(rows, cols, output_strides), result, mask)


@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    m, n = output.shape
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), mat2.stride(), output.stride()
    mm_kernel[grid](input, mat2, output, *strides, m, n, input.shape[1], precision, **config)
