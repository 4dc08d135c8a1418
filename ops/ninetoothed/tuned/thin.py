"""A product with few rows.

It is computed transposed, since Hopper's matrix instruction takes 64 rows but as few as 8 columns.
Where it has too few tiles to fill the GPU, programs also split the sum.
"""

from collections.abc import Callable

import ninetoothed.language as ntl
import torch
from torch import Tensor

from ops.ninetoothed.kernels import bmm
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.relayout import split_inner


def sum_arrangement(partials, addend, output, *scalars, PARTS, BLOCK_N):
    if addend.ndim:
        addend = addend.tile((1, BLOCK_N))
    return partials.tile((PARTS, 1, BLOCK_N)), addend, output.tile((1, BLOCK_N)), *scalars


def sum_application(partials, addend, output, beta, alpha, has_addend):
    result = alpha * ntl.sum(partials, 0)
    if has_addend:
        result += beta * ntl.cast(addend, ntl.float32)
    output = result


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
            arguments = partials, addend, output, beta, alpha, addend is not None
            blocks = {"PARTS": len(lefts), "BLOCK_N": 256, "num_warps": 4, "num_stages": 1}
            run(sum_arrangement, sum_application, *arguments, **blocks)
        elif addend is None:
            plain(mat2.T, input.T, output.T, "ieee", **config)
        else:
            plain(addend.T, mat2.T, input.T, output.T, beta, alpha, "ieee", **config)

    return multiply
