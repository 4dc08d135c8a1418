import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span, tile_offsets
from ops.triton.kernels.mm import product


@triton.jit
def bmm_kernel(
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
    band = tl.program_id(0) // tl.cdiv(n, BLOCK_N)
    batch = (band // tl.cdiv(m, BLOCK_M)).to(tl.int64)
    rows = span(band % tl.cdiv(m, BLOCK_M), BLOCK_M)
    cols = span(tl.program_id(0) % tl.cdiv(n, BLOCK_N), BLOCK_N)
    input += batch * input_strides[0]
    mat2 += batch * mat2_strides[0]
    output += batch * output_strides[0]
    result = product(
        input, mat2, input_strides, mat2_strides, rows, cols, m, n, k, precision, BLOCK_K
    )
    mask = (rows[:, None] < m) & (cols[None, :] < n)
    tl.store(output + tile_offsets(rows, cols, output_strides), result, mask)


@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    batch, m, n = output.shape
    grid = (batch * triton.cdiv(m, config["BLOCK_M"]) * triton.cdiv(n, config["BLOCK_N"]),)
    strides = input.stride(), mat2.stride(), output.stride()
    bmm_kernel[grid](input, mat2, output, *strides, m, n, input.shape[2], precision, **config)
