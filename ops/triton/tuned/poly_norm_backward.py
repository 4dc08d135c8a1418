"""A row that fits one block is read once."""

import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span
from ops.triton.kernels.poly_norm import sums_of_squares
from ops.triton.kernels.poly_norm_backward import gradient, moments, term
from ops.triton.kernels.rows import load, pointers
from ops.triton.runtime import launch_rows


@triton.jit
def poly_norm_backward_kernel(
    input,
    weight,
    grad_output,
    grad_input,
    strides,
    shape,
    m,
    n,
    by_row,
    eps,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    rows, cols = span(tl.program_id(0), BLOCK_M)[:, None], span(0, BLOCK_N)[None, :]
    mask = (rows < m) & (cols < n)
    x = load(input, strides[0], shape, rows, cols, mask)
    grad = load(grad_output, strides[2], shape, rows, cols, mask)
    squares1, squares2, squares3 = sums_of_squares(x)
    moment0, moment1, moment2, moment3 = moments(x, grad)
    a1, b1 = term(weight, by_row, strides[1], rows, 1, squares1, moment1, m, n, eps)
    a2, b2 = term(weight, by_row, strides[1], rows, 2, squares2, moment2, m, n, eps)
    a3, b3 = term(weight, by_row, strides[1], rows, 3, squares3, moment3, m, n, eps)
    tl.store(by_row + 3 * tl.cast(m, tl.int64) + rows, moment0, rows < m)
    result = gradient(x, grad, a1, a2, a3, b1, b2, b3)
    tl.store(pointers(grad_input, strides[3], shape, rows, cols), result, mask)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_POWERS)
def launch(*arguments, **config: int) -> None:
    launch_rows(poly_norm_backward_kernel, arguments[:4], *arguments[4:], **config)
