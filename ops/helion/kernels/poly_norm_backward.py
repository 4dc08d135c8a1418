import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.poly_norm import sums_of_squares
from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def moments(x, grad):
    """The sums of `grad` times x to the powers from 0 to 3."""
    square = x * x
    return grad.sum(1), (grad * x).sum(1), (grad * square).sum(1), (grad * (square * x)).sum(1)


def term(weight, power, squares, moment, n, eps):
    """A weight's gradient. Its term's is `(a * grad - b * x ** power) * x ** (power - 1)`."""
    scale = torch.rsqrt(squares / n + eps)
    a = power * scale * weight
    return scale * moment, a.unsqueeze(1), (a * scale * (scale * moment) / n).unsqueeze(1)


def gradient(x, grad, a1, a2, a3, b1, b2, b3):
    return ((a3 * x + a2) * x + a1) * grad - ((b3 * x * x + b2) * x * x + b1) * x


def poly_norm_backward_kernel(input, grad_output, grad_input, by_row, weight, eps):
    b, m, n = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        moment0 = hl.zeros([rows], dtype=torch.float32)
        moment1, squares1 = torch.zeros_like(moment0), torch.zeros_like(moment0)
        moment2, squares2 = torch.zeros_like(moment0), torch.zeros_like(moment0)
        moment3, squares3 = torch.zeros_like(moment0), torch.zeros_like(moment0)
        for cols in hl.tile(n):
            x = input[batch.begin, rows, cols].float()
            more1, more2, more3 = sums_of_squares(x)
            squares1, squares2, squares3 = squares1 + more1, squares2 + more2, squares3 + more3
            more0, more1, more2, more3 = moments(x, grad_output[batch.begin, rows, cols].float())
            moment0, moment1 = moment0 + more0, moment1 + more1
            moment2, moment3 = moment2 + more2, moment3 + more3
        share1, a1, b1 = term(weight[2], 1, squares1, moment1, n, eps)
        share2, a2, b2 = term(weight[1], 2, squares2, moment2, n, eps)
        share3, a3, b3 = term(weight[0], 3, squares3, moment3, n, eps)
        by_row[batch.begin, rows, 0] = share3
        by_row[batch.begin, rows, 1] = share2
        by_row[batch.begin, rows, 2] = share1
        by_row[batch.begin, rows, 3] = moment0

        for cols in hl.tile(n):
            x, grad = input[batch.begin, rows, cols].float(), grad_output[batch.begin, rows, cols]
            grad_input[batch.begin, rows, cols] = gradient(x, grad, a1, a2, a3, b1, b2, b3)


@autotune(spaces.POWERS)
def launch(
    input: Tensor,
    weight: Tensor,
    grad_output: Tensor,
    grad_input: Tensor,
    by_row: Tensor,
    eps: float,
    **config: int,
) -> None:
    if input.shape[-2] == 1:  # Only so is a tile stored to one element.
        config |= {"BLOCK_M": 1, "static": False} | ({"BLOCK_N": 1} if input.shape[-1] == 1 else {})
    for tensors in batches(input, grad_output, grad_input, by_row.unflatten(0, input.shape[:-1])):
        run(poly_norm_backward_kernel, *tensors, weight, eps, blocks="MNN", **config)
