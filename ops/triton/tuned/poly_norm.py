"""A row that fits one block is read once."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span
from ops.triton.kernels.poly_norm import coefficient, sums_of_squares
from ops.triton.kernels.rows import load, pointers
from ops.triton.runtime import launch_rows


@triton.jit
def poly_norm_kernel(
    input,
    weight,
    bias,
    output,
    strides,
    shape,
    m,
    n,
    eps,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    rows, cols = span(tl.program_id(0), BLOCK_M)[:, None], span(0, BLOCK_N)[None, :]
    mask = (rows < m) & (cols < n)
    x = load(input, strides[0], shape, rows, cols, mask)
    squares1, squares2, squares3 = sums_of_squares(x)
    a1 = coefficient(weight, strides[1][0], 1, squares1, n, eps)
    a2 = coefficient(weight, strides[1][0], 2, squares2, n, eps)
    a3 = coefficient(weight, strides[1][0], 3, squares3, n, eps)
    y = ((a3 * x + a2) * x + a1) * x + tl.load(bias)
    tl.store(pointers(output, strides[3], shape, rows, cols), y, mask)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_POWERS)
def launch(
    input: Tensor, weight: Tensor, bias: Tensor, output: Tensor, eps: float, **config: int
) -> None:
    launch_rows(poly_norm_kernel, (input, weight, bias, output), eps, **config)
