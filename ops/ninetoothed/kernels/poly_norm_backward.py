import ninetoothed.language as ntl

from ops.ninetoothed.kernels.poly_norm import arrange_scalars, row_sums, sums_of_squares
from ops.ninetoothed.kernels.tiling import arrange_rows
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, weight, grad_output, grad_input, by_row, eps, BLOCK_M, BLOCK_N):
    input, grad_output, grad_input = (
        arrange_rows(tensor, BLOCK_M, BLOCK_N) for tensor in (input, grad_output, grad_input)
    )
    weight, by_row = arrange_scalars(weight, input.shape[0]), arrange_rows(by_row, BLOCK_M, 1)
    return input, weight, grad_output, grad_input, by_row, eps


def moments(x, grad):
    """The sums of `grad` times x to the powers from 0 to 3."""
    square = x * x
    return row_sums(grad, grad * x, grad * square, grad * (square * x))


def term(weight, by_row, power, squares, moment, n, eps):
    """Store a weight's gradient. Its term's is `(a * grad - b * x ** power) * x ** (power - 1)`."""
    scale = ntl.rsqrt(squares / n + eps)
    by_row[3 - power] = scale * moment
    a = power * scale * weight[3 - power]
    return a, a * scale * (scale * moment) / n


def gradient(x, grad, a1, a2, a3, b1, b2, b3):
    return ((a3 * x + a2) * x + a1) * grad - ((b3 * x * x + b2) * x * x + b1) * x


def application(input, weight, grad_output, grad_input, by_row, eps):
    n = input.source.shape[-1]
    moment0 = ntl.zeros(by_row.dtype.shape, ntl.float32)
    moment1, moment2, moment3 = moment0, moment0, moment0
    squares1, squares2, squares3 = moment0, moment0, moment0
    for block in range(input.shape[0]):
        x, grad = input[block].to(ntl.float32), grad_output[block].to(ntl.float32)
        more1, more2, more3 = sums_of_squares(x)
        squares1, squares2, squares3 = squares1 + more1, squares2 + more2, squares3 + more3
        more0, more1, more2, more3 = moments(x, grad)
        moment0, moment1 = moment0 + more0, moment1 + more1
        moment2, moment3 = moment2 + more2, moment3 + more3
    a1, b1 = term(weight, by_row, 1, squares1, moment1, n, eps)
    a2, b2 = term(weight, by_row, 2, squares2, moment2, n, eps)
    a3, b3 = term(weight, by_row, 3, squares3, moment3, n, eps)
    by_row[3] = moment0

    for block in range(input.shape[0]):
        x, grad = input[block].to(ntl.float32), grad_output[block].to(ntl.float32)
        grad_input[block] = gradient(x, grad, a1, a2, a3, b1, b2, b3)


@autotune(spaces.POWERS)
def launch(*arguments, **config: int) -> None:
    run(arrangement, application, *arguments, **config)
