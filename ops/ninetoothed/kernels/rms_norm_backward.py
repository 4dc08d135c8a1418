from collections.abc import Callable

import ninetoothed.language as ntl

from ops.ninetoothed.kernels import sum_to
from ops.ninetoothed.kernels.rms_norm import gain_of
from ops.ninetoothed.kernels.tiling import arrange_rows
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.gradients.rms_norm import empty_partials
from ops.shared.tuning import autotune


def arrangement(
    input, weight, grad_output, addend, grad_input, partials, *scalars, BLOCK_M, BLOCK_N
):
    input, grad_output, addend, grad_input = (
        arrange_rows(tensor, BLOCK_M, BLOCK_N) if tensor.ndim else tensor
        for tensor in (input, grad_output, addend, grad_input)
    )
    if weight.ndim:
        weight = arrange_rows(weight.unsqueeze(0), 1, BLOCK_N).expand((input.shape[0], -1))
    partials = arrange_rows(partials, 1, BLOCK_N)
    return input, weight, grad_output, addend, grad_input, partials, *scalars


def application(
    input,
    weight,
    grad_output,
    addend,
    grad_input,
    partials,
    eps,
    has_weight,
    has_addend,
    learns,
    unit_offset,
):
    n = input.source.shape[-1]
    squares = ntl.zeros(input.dtype.shape, ntl.float32)
    products = ntl.zeros_like(squares)
    for block in range(input.shape[0]):
        x, grad = input[block].to(ntl.float32), grad_output[block].to(ntl.float32)
        if has_weight:
            gain = gain_of(weight[block], unit_offset)
            grad *= gain
        squares += x * x
        products += grad * x
    scale = ntl.rsqrt(ntl.sum(squares, 1) / n + eps)[:, None]
    along = scale * scale * ntl.sum(products, 1)[:, None] / n

    for block in range(input.shape[0]):
        x, grad = input[block].to(ntl.float32), grad_output[block].to(ntl.float32)
        if learns:
            # With eps 0, a row past the end has an infinite scale.
            shares = ntl.where(
                input[block].offsets(0)[:, None] < input.source.shape[0], grad * x * scale, 0
            )
            partials[block] = ntl.sum(shares, 0)[None, :]
        if has_weight:
            gain = gain_of(weight[block], unit_offset)
            grad *= gain
        result = scale * (grad - along * x)
        if has_addend:
            result += addend[block]
        grad_input[block] = result


def differentiate(
    arrangement: Callable, application: Callable, arguments: tuple, *constants: int, **config
) -> None:
    input, weight, _, addend, _, grad_weight, eps, *unit_offset = arguments
    partials = empty_partials(input, config)  # An absent tensor cannot be stored to.
    flags = *(tensor is not None for tensor in (weight, addend, grad_weight)), any(unit_offset)
    run(arrangement, application, *arguments[:5], partials, eps, *flags, *constants, **config)
    if grad_weight is not None:
        sum_to.launch(partials.T, grad_weight, 1.0)


@autotune(spaces.TALL_ROWS)
def launch(*arguments, **config: int) -> None:
    differentiate(arrangement, application, arguments, **config)
