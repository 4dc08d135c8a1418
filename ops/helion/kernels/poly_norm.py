import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def sums_of_squares(x):
    """Those of x, x ** 2 and x ** 3."""
    square = x * x
    cube = square * x
    return square.sum(1), (square * square).sum(1), (cube * cube).sum(1)


def coefficient(weight, squares, n, eps):
    return (weight * torch.rsqrt(squares / n + eps)).unsqueeze(1)


def poly_norm_kernel(input, output, weight, bias, eps):
    b, m, n = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        squares1 = hl.zeros([rows], dtype=torch.float32)
        squares2, squares3 = torch.zeros_like(squares1), torch.zeros_like(squares1)
        for cols in hl.tile(n):
            more1, more2, more3 = sums_of_squares(input[batch.begin, rows, cols].float())
            squares1, squares2, squares3 = squares1 + more1, squares2 + more2, squares3 + more3
        a1 = coefficient(weight[2], squares1, n, eps)
        a2 = coefficient(weight[1], squares2, n, eps)
        a3 = coefficient(weight[0], squares3, n, eps)

        for cols in hl.tile(n):
            x = input[batch.begin, rows, cols].float()
            output[batch.begin, rows, cols] = ((a3 * x + a2) * x + a1) * x + bias[0]


@autotune(spaces.POWERS)
def launch(
    input: Tensor, weight: Tensor, bias: Tensor, output: Tensor, eps: float, **config: int
) -> None:
    for tensors in batches(input, output):
        run(poly_norm_kernel, *tensors, weight, bias, eps, blocks="MNN", **config)
