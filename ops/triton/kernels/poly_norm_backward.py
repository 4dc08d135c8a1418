import triton
import triton.language as tl

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span
from ops.triton.kernels.poly_norm import row_sums, sums_of_squares
from ops.triton.kernels.rows import load, pointers
from ops.triton.runtime import launch_rows


@triton.jit
def moments(x, grad):
    """The sums of `grad` times x to the powers from 0 to 3."""
    square = x * x
    return row_sums(grad, grad * x, grad * square, grad * (square * x))


@triton.jit
def term(weight, by_row, strides, rows, power, squares, moment, m, n, eps):
    """Store a weight's gradient. Its term's is `(a * grad - b * x ** power) * x ** (power - 1)`."""
    place = tl.cast(3 - power, tl.int64)
    scale = tl.rsqrt(squares / n + eps)
    tl.store(by_row + place * m + rows, scale * moment, rows < m)
    a = power * scale * tl.load(weight + place * strides[0])
    return a, a * scale * (scale * moment) / n


@triton.jit
def gradient(x, grad, a1, a2, a3, b1, b2, b3):
    return ((a3 * x + a2) * x + a1) * grad - ((b3 * x * x + b2) * x * x + b1) * x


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
    rows = span(tl.program_id(0), BLOCK_M)[:, None]
    moment0 = tl.zeros((BLOCK_M, 1), tl.float32)
    moment1, moment2, moment3 = moment0, moment0, moment0
    squares1, squares2, squares3 = moment0, moment0, moment0
    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        x = load(input, strides[0], shape, rows, cols, mask)
        grad = load(grad_output, strides[2], shape, rows, cols, mask)
        more1, more2, more3 = sums_of_squares(x)
        squares1, squares2, squares3 = squares1 + more1, squares2 + more2, squares3 + more3
        more0, more1, more2, more3 = moments(x, grad)
        moment0, moment1 = moment0 + more0, moment1 + more1
        moment2, moment3 = moment2 + more2, moment3 + more3
    a1, b1 = term(weight, by_row, strides[1], rows, 1, squares1, moment1, m, n, eps)
    a2, b2 = term(weight, by_row, strides[1], rows, 2, squares2, moment2, m, n, eps)
    a3, b3 = term(weight, by_row, strides[1], rows, 3, squares3, moment3, m, n, eps)
    tl.store(by_row + 3 * tl.cast(m, tl.int64) + rows, moment0, rows < m)

    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        x = load(input, strides[0], shape, rows, cols, mask)
        grad = load(grad_output, strides[2], shape, rows, cols, mask)
        result = gradient(x, grad, a1, a2, a3, b1, b2, b3)
        tl.store(pointers(grad_input, strides[3], shape, rows, cols), result, mask)


@autotune(spaces.POWERS)
def launch(*arguments, **config: int) -> None:
    launch_rows(poly_norm_backward_kernel, arguments[:4], *arguments[4:], **config)
