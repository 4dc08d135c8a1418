import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.kernels.mm import product


@triton.jit
def addmm_kernel(
    input,
    mat1,
    mat2,
    output,
    input_strides,
    mat1_strides,
    mat2_strides,
    output_strides,
    m,
    n,
    k,
    beta,
    alpha,
    precision: tl.constexpr,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
):
    rows = span(tl.program_id(0) // tl.cdiv(n, BLOCK_N), BLOCK_M)
    cols = span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)
    result = product(
        mat1, mat2, mat1_strides, mat2_strides, rows, cols, m, n, k, precision, BLOCK_K
    )
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    addend = tl.load(input + tile_offsets(rows, cols, input_strides), mask).to(tl.float32)
    tl.store(
        output + tile_offsets(rows, cols, output_strides), beta * addend + alpha * result, mask
    )


@autotune(spaces.ADDMM)
def launch(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    output: Tensor,
    beta: float,
    alpha: float,
    precision: str,
    **config: int,
) -> None:
    m, n = output.shape
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), mat1.stride(), mat2.stride(), output.stride()
    addmm_kernel[grid](
        input, mat1, mat2, output, *strides, m, n, mat1.shape[1], beta, alpha, precision, **config
    )
