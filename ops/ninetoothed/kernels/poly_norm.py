import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_rows
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrange_scalars(tensor, programs):
    """Give every program all the elements, one by one."""
    return tensor.tile((1,)).tile((-1,)).expand((programs,))


def arrangement(input, weight, bias, output, eps, BLOCK_M, BLOCK_N):
    input, output = (arrange_rows(tensor, BLOCK_M, BLOCK_N) for tensor in (input, output))
    weight = arrange_scalars(weight, input.shape[0])
    return input, weight, bias.tile((1,)).expand(weight.shape), output, eps


def row_sums(a, b, c, d):
    """Four for the barriers of one."""
    left, right = ntl.split(ntl.sum(ntl.join(ntl.join(a, b), ntl.join(c, d)), 1))
    sum_a, sum_b = ntl.split(left)
    sum_c, sum_d = ntl.split(right)
    return sum_a[:, None], sum_b[:, None], sum_c[:, None], sum_d[:, None]


def sums_of_squares(x):
    """Those of x, x ** 2 and x ** 3."""
    square = x * x
    cube = square * x
    sums = row_sums(square, square * square, cube * cube, square)
    return sums[0], sums[1], sums[2]


def coefficient(weight, power, squares, n, eps):
    return weight[3 - power] * ntl.rsqrt(squares / n + eps)


def application(input, weight, bias, output, eps):
    n = input.source.shape[-1]
    squares1 = ntl.zeros((input.dtype.shape[0], 1), ntl.float32)
    squares2, squares3 = squares1, squares1
    for block in range(input.shape[0]):
        x = input[block].to(ntl.float32)
        more1, more2, more3 = sums_of_squares(x)
        squares1, squares2, squares3 = squares1 + more1, squares2 + more2, squares3 + more3
    a1 = coefficient(weight, 1, squares1, n, eps)
    a2 = coefficient(weight, 2, squares2, n, eps)
    a3 = coefficient(weight, 3, squares3, n, eps)

    for block in range(input.shape[0]):
        x = input[block].to(ntl.float32)
        output[block] = ((a3 * x + a2) * x + a1) * x + bias


@autotune(spaces.POWERS)
def launch(
    input: Tensor, weight: Tensor, bias: Tensor, output: Tensor, eps: float, **config: int
) -> None:
    run(arrangement, application, input, weight, bias, output, eps, **config)
