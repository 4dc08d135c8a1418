"""A row that fits one block is read once."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.poly_norm import arrange_scalars, sums_of_squares
from ops.ninetoothed.kernels.poly_norm_backward import gradient, moments, term
from ops.ninetoothed.kernels.tiling import arrange_rows, arrange_tiles
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, weight, grad_output, grad_input, by_row, eps, **blocks):
    input, grad_output, grad_input = arrange_tiles(input, grad_output, grad_input, **blocks)
    by_row = arrange_rows(by_row, blocks["BLOCK_M"], 1)
    return input, arrange_scalars(weight, input.shape[0]), grad_output, grad_input, by_row, eps


def application(input, weight, grad_output, grad_input, by_row, eps):
    x, grad = ntl.cast(input, ntl.float32), ntl.cast(grad_output, ntl.float32)
    n = input.source.shape[-1]
    squares1, squares2, squares3 = sums_of_squares(x)
    moment0, moment1, moment2, moment3 = moments(x, grad)
    a1, b1 = term(weight, by_row, 1, squares1, moment1, n, eps)
    a2, b2 = term(weight, by_row, 2, squares2, moment2, n, eps)
    a3, b3 = term(weight, by_row, 3, squares3, moment3, n, eps)
    by_row[3] = moment0
    grad_input = gradient(x, grad, a1, a2, a3, b1, b2, b3)


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_POWERS)
def launch(input: Tensor, *rest, **config: int) -> None:
    run(arrangement, application, input, *rest, static=input.shape[-1:], **config)
