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
def bmm_kernel(
    input,
    mat2,
    output,
    strides,
    output_strides,
    m,
    n,
    k,
    precision: gl.constexpr,
    by_columns: gl.constexpr,
    wide: gl.constexpr,
    BLOCK_M: gl.constexpr,
    BLOCK_N: gl.constexpr,
    BLOCK_K: gl.constexpr,
    STAGES: gl.constexpr,
):
    BLOCK: gl.constexpr = (BLOCK_M, BLOCK_N, BLOCK_K)
    tiles = gl.cdiv(m, BLOCK_M) * gl.cdiv(n, BLOCK_N)
    batch, tile = (gl.program_id(0) // tiles).to(gl.int64), gl.program_id(0) % tiles
    input += batch * strides[0][0]
    mat2 += batch * strides[1][0]
    output += batch * output_strides[0]
    sums, row, col = product(
        input, mat2, strides, tile, m, n, k, precision, by_columns, wide, BLOCK, STAGES
    )
    result, rows, cols = to_rows(sums.to(output.dtype.element_ty), row, col, output)
    gl.store(output + tile_offsets(rows, cols, output_strides), result, (rows < m) & (cols < n))


@needs_hopper
@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    batch, m, n = output.shape
    grid = (batch * triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = (input.stride(), mat2.stride()), output.stride()
    how = precision, *reading(input, mat2)
    bmm_kernel[grid](input, mat2, output, *strides, m, n, input.shape[2], *how, **config)
