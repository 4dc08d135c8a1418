"""A row that fits one block is read once."""

import helion.language as hl
from torch import Tensor

from ops.helion.kernels.poly_norm import sums_of_squares
from ops.helion.kernels.poly_norm_backward import gradient, moments, term
from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def poly_norm_backward_kernel(input, grad_output, grad_input, by_row, weight, eps):
    b, m, n = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        x, grad = input[batch.begin, rows, :].float(), grad_output[batch.begin, rows, :].float()
        squares1, squares2, squares3 = sums_of_squares(x)
        moment0, moment1, moment2, moment3 = moments(x, grad)
        share1, a1, b1 = term(weight[2], 1, squares1, moment1, n, eps)
        share2, a2, b2 = term(weight[1], 2, squares2, moment2, n, eps)
        share3, a3, b3 = term(weight[0], 3, squares3, moment3, n, eps)
        by_row[batch.begin, rows, 0] = share3
        by_row[batch.begin, rows, 1] = share2
        by_row[batch.begin, rows, 2] = share1
        by_row[batch.begin, rows, 3] = moment0
        grad_input[batch.begin, rows, :] = gradient(x, grad, a1, a2, a3, b1, b2, b3)


def accepts(input: Tensor, *_: object) -> bool:
    return min(input.shape[-2:]) > 1 and input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_POWERS)
def launch(
    input: Tensor,
    weight: Tensor,
    grad_output: Tensor,
    grad_input: Tensor,
    by_row: Tensor,
    eps: float,
    **config: int,
) -> None:
    for tensors in batches(input, grad_output, grad_input, by_row.unflatten(0, input.shape[:-1])):
        arguments = *tensors, weight, eps
        run(poly_norm_backward_kernel, *arguments, blocks="M", reduction_loops=(None,), **config)
