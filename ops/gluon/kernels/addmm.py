import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon import spaces
from ops.gluon.kernels.indexing import tile_offsets
from ops.gluon.kernels.mm import product
from ops.gluon.kernels.tiles import to_rows
from ops.gluon.runtime import needs_hopper, reading
from ops.toolkit import autotune


@gluon.jit
def addmm_kernel(
    input,
    mat1,
    mat2,
    output,
    input_strides,
    strides,
    output_strides,
    m,
    n,
    k,
    beta,
    alpha,
    precision: gl.constexpr,
    by_columns: gl.constexpr,
    wide: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
    BLOCK_K: gl.constexpr,
    STAGES: gl.constexpr,
):
    BLOCK: gl.constexpr = (BLOCK_M, BLOCK_N, BLOCK_K)
    tile = gl.program_id(0)
    sums, row, col = product(
        mat1, mat2, strides, tile, m, n, k, precision, by_columns, wide, BLOCK, STAGES
    )
    result, rows, cols = to_rows(sums, row, col, output)
    mask = (rows < m) & (cols < n)
    addend = gl.load(input + tile_offsets(rows, cols, input_strides), mask).to(gl.float32)
    output += tile_offsets(rows, cols, output_strides)
    gl.store(output, beta * addend + alpha * result, mask)


@needs_hopper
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
    strides = input.stride(), (mat1.stride(), mat2.stride()), output.stride()
    scalars = m, n, mat1.shape[1], beta, alpha, precision
    addmm_kernel[grid](
        input, mat1, mat2, output, *strides, *scalars, *reading(mat1, mat2), **config
    )
