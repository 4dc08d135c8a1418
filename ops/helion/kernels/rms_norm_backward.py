import math
from collections.abc import Callable

import helion.language as hl
import torch

from ops.helion.kernels import sum_to
from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def shares_of(terms, inside):
    """With eps 0, a row past the end has an infinite scale. Helion takes 0 times that for 0."""
    return torch.where(inside.unsqueeze(1), terms, 0).sum(0)


def rms_norm_backward_kernel(input, grad_output, addend, grad_input, partials, weight, eps):
    b, m, n = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        squares = hl.zeros([rows], dtype=torch.float32)
        products = hl.zeros([rows], dtype=torch.float32)
        for cols in hl.tile(n):
            x = input[batch.begin, rows, cols].float()
            grad = grad_output[batch.begin, rows, cols].float()
            if weight is not None:
                grad *= weight[cols][None, :]
            squares += (x * x).sum(1)
            products += (grad * x).sum(1)
        scale = torch.rsqrt(squares / n + eps)[:, None]
        along = scale * scale * products[:, None] / n

        for cols in hl.tile(n):
            x = input[batch.begin, rows, cols].float()
            grad = grad_output[batch.begin, rows, cols].float()
            if partials is not None:
                partials[batch.begin, rows.id, cols] = shares_of(grad * x * scale, rows.index < m)
            if weight is not None:
                grad *= weight[cols][None, :]
            result = scale * (grad - along * x)
            if addend is not None:
                result += addend[batch.begin, rows, cols]
            grad_input[batch.begin, rows, cols] = result


def differentiate(kernel: Callable, *arguments, **options) -> None:
    """Each program leaves its share of the weight's gradient in a row of `partials`."""
    input, weight, grad_output, addend, grad_input, grad_weight, eps = arguments
    *leading, m, n = input.shape
    shape = *leading, math.ceil(m / options["BLOCK_M"]), n
    partials = None if grad_weight is None else input.new_empty(shape, dtype=torch.float32)
    for tensors in batches(input, grad_output, addend, grad_input, partials):
        run(kernel, *tensors, weight, eps, **options)
    if partials is not None:
        sum_to.launch(partials.view(-1, n).T, grad_weight, 1.0)


@autotune(spaces.TALL_ROWS)
def launch(*arguments, **config: int) -> None:
    differentiate(rms_norm_backward_kernel, *arguments, blocks="MNN", **config)
