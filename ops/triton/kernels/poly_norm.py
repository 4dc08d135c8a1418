import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.triton.kernels.indexing import span
from ops.triton.kernels.rows import load, pointers
from ops.triton.runtime import launch_rows


@triton.jit
def row_sums(a, b, c, d):
    """Four for the barriers of one."""
    left, right = tl.split(tl.sum(tl.join(tl.join(a, b), tl.join(c, d)), 1))
    sum_a, sum_b = tl.split(left)
    sum_c, sum_d = tl.split(right)
    return sum_a[:, None], sum_b[:, None], sum_c[:, None], sum_d[:, None]


@triton.jit
def sums_of_squares(x):
    """Those of x, x ** 2 and x ** 3."""
    square = x * x
    cube = square * x
    return row_sums(square, square * square, cube * cube, square)[:3]


@triton.jit
def coefficient(weight, stride, power, squares, n, eps):
    return tl.load(weight + (3 - power) * tl.cast(stride, tl.int64)) * tl.rsqrt(squares / n + eps)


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
    rows = span(tl.program_id(0), BLOCK_M)[:, None]
    squares1 = tl.zeros((BLOCK_M, 1), tl.float32)
    squares2, squares3 = squares1, squares1
    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        x = load(input, strides[0], shape, rows, cols, (rows < m) & (cols < n))
        more1, more2, more3 = sums_of_squares(x)
        squares1, squares2, squares3 = squares1 + more1, squares2 + more2, squares3 + more3
    a1 = coefficient(weight, strides[1][0], 1, squares1, n, eps)
    a2 = coefficient(weight, strides[1][0], 2, squares2, n, eps)
    a3 = coefficient(weight, strides[1][0], 3, squares3, n, eps)

    for block in range(tl.cdiv(n, BLOCK_N)):
        cols = span(block, BLOCK_N)[None, :]
        mask = (rows < m) & (cols < n)
        x = load(input, strides[0], shape, rows, cols, mask)
        y = ((a3 * x + a2) * x + a1) * x + tl.load(bias)
        tl.store(pointers(output, strides[3], shape, rows, cols), y, mask)


@autotune(spaces.POWERS)
def launch(
    input: Tensor, weight: Tensor, bias: Tensor, output: Tensor, eps: float, **config: int
) -> None:
    launch_rows(poly_norm_kernel, (input, weight, bias, output), eps, **config)
