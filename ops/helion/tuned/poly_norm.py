"""A row that fits one block is read once."""

import helion.language as hl
from torch import Tensor

from ops.helion.kernels.poly_norm import coefficient, sums_of_squares
from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def poly_norm_kernel(input, output, weight, bias, eps):
    b, m, n = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        x = input[batch.begin, rows, :].float()
        squares1, squares2, squares3 = sums_of_squares(x)
        a1 = coefficient(weight[2], squares1, n, eps)
        a2 = coefficient(weight[1], squares2, n, eps)
        a3 = coefficient(weight[0], squares3, n, eps)
        output[batch.begin, rows, :] = ((a3 * x + a2) * x + a1) * x + bias[0]


def accepts(input: Tensor, *_: object) -> bool:
    return 1 < input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_POWERS)
def launch(
    input: Tensor, weight: Tensor, bias: Tensor, output: Tensor, eps: float, **config: int
) -> None:
    for tensors in batches(input, output):
        arguments = *tensors, weight, bias, eps
        run(poly_norm_kernel, *arguments, blocks="M", reduction_loops=(None,), **config)
