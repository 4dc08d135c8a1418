"""A product with few rows.

It is computed transposed, since Hopper's matrix instruction takes 64 rows but as few as 8 columns.
Where it has too few tiles to fill the GPU, programs also split the sum.
"""

from collections.abc import Callable

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels import bmm
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces, split_inner


def sum_kernel(partials, addend, output, beta, alpha):
    for rows, cols in hl.tile(output.shape):
        result = alpha * partials[:, rows, cols].sum(0)
        if addend is not None:
            result += beta * addend[rows, cols].float()
        output[rows, cols] = result


def accepts(input: Tensor) -> bool:
    return input.itemsize == 2 and len(input) <= spaces.THIN_ROWS


def built_on(plain: Callable) -> Callable:
    """`plain` is the launch of `mm`, or of `addmm` for a product with an addend."""

    @autotune(spaces.THIN)
    def multiply(
        input: Tensor,
        mat2: Tensor,
        output: Tensor,
        addend: Tensor | None,
        beta: float,
        alpha: float,
        SPLIT_K: int,
        **config: int,
    ) -> None:
        config["BLOCK_M"], config["BLOCK_N"] = config["BLOCK_N"], config["BLOCK_M"]
        lefts, rights = split_inner(input, mat2, SPLIT_K)
        if len(lefts) > 1:
            partials = output.new_empty(len(lefts), *output.shape, dtype=torch.float32)
            bmm.launch(rights.mT, lefts.mT, partials.mT, "ieee", **config)
            run(sum_kernel, partials, addend, output, beta, alpha, blocks="1N", BLOCK_N=256)
        elif addend is None:
            plain(mat2.T, input.T, output.T, "ieee", **config)
        else:
            plain(addend.T, mat2.T, input.T, output.T, beta, alpha, "ieee", **config)

    return multiply
