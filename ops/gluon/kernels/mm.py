import triton
from torch import Tensor
from triton.experimental import gluon
from triton.experimental.gluon import language as gl

from ops.gluon import spaces
from ops.gluon.kernels.indexing import tile_offsets
from ops.gluon.kernels.tiles import accumulate, fetch_block, new_tiles, to_rows
from ops.gluon.runtime import needs_hopper, reading
from ops.toolkit import autotune


@gluon.jit
def fetch_factors(left, right, step, input, mat2, strides, row, col, m, n, k, wide: gl.constexpr):
    start = step.to(gl.int64) * left.shape[1]
    fetch_block(left, input, strides[0], row, start, m, k, wide[0])
    fetch_block(right, mat2, strides[1], start, col, k, n, wide[1])


@gluon.jit
def product(
    input,
    mat2,
    strides,
    tile,
    m,
    n,
    k,
    precision: gl.constexpr,
    by_columns: gl.constexpr,
    wide: gl.constexpr,
    BLOCK: gl.constexpr,
    STAGES: gl.constexpr,
):
    """A tile of the product, with its first row and column."""
    row = (tile // gl.cdiv(n, BLOCK[1])).to(gl.int64) * BLOCK[0]
    col = (tile % gl.cdiv(n, BLOCK[1])).to(gl.int64) * BLOCK[1]
    left = new_tiles(input, STAGES, BLOCK[0], BLOCK[2], by_columns[0])
    right = new_tiles(mat2, STAGES, BLOCK[2], BLOCK[1], by_columns[1])
    sums = accumulate(
        fetch_factors, (input, mat2, strides, row, col, m, n, k, wide), k, left, right, precision
    )
    return sums, row, col


@gluon.jit
def mm_kernel(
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
    tile = gl.program_id(0)
    sums, row, col = product(
        input, mat2, strides, tile, m, n, k, precision, by_columns, wide, BLOCK, STAGES
    )
    result, rows, cols = to_rows(sums.to(output.dtype.element_ty), row, col, output)
    gl.store(output + tile_offsets(rows, cols, output_strides), result, (rows < m) & (cols < n))


@needs_hopper
@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    m, n = output.shape
    grid = (triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = (input.stride(), mat2.stride()), output.stride()
    how = precision, *reading(input, mat2)
    mm_kernel[grid](input, mat2, output, *strides, m, n, input.shape[1], *how, **config)
