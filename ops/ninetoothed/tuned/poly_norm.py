"""A row that fits one block is read once."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.poly_norm import arrange_scalars, coefficient, sums_of_squares
from ops.ninetoothed.kernels.tiling import arrange_tiles
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, weight, bias, output, eps, **blocks):
    input, output = arrange_tiles(input, output, **blocks)
    weight = arrange_scalars(weight, input.shape[0])
    return input, weight, bias.tile((1,)).expand(weight.shape), output, eps


def application(input, weight, bias, output, eps):
    x, n = ntl.cast(input, ntl.float32), input.source.shape[-1]
    squares1, squares2, squares3 = sums_of_squares(x)
    a1 = coefficient(weight, 1, squares1, n, eps)
    a2 = coefficient(weight, 2, squares2, n, eps)
    a3 = coefficient(weight, 3, squares3, n, eps)
    output = ((a3 * x + a2) * x + a1) * x + bias


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_POWERS)
def launch(
    input: Tensor, weight: Tensor, bias: Tensor, output: Tensor, eps: float, **config: int
) -> None:
    run(
        arrangement,
        application,
        input,
        weight,
        bias,
        output,
        eps,
        static=input.shape[-1:],
        **config,
    )
