"""A product with few rows.

It is computed transposed, since Hopper's matrix instruction takes 64 rows but as few as 8 columns.
Where it has too few tiles to fill the GPU, programs also split the sum.
"""

from collections.abc import Callable

import torch
import triton
import triton.language as tl
from torch import Tensor

from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.relayout import split_inner
from ops.triton.kernels import bmm
from ops.triton.kernels.indexing import span


@triton.jit
def sum_kernel(
    partials,
    addend,
    output,
    addend_strides,
    n,
    beta,
    alpha,
    PARTS: tl.constexpr,
    BLOCK_N: tl.constexpr,
):
    row, cols = span(tl.program_id(1), 1), span(tl.program_id(0), BLOCK_N)
    rows = span(0, PARTS)[:, None] * tl.num_programs(1) + row
    result = alpha * tl.sum(tl.load(partials + rows * n + cols, cols[None, :] < n), 0)
    if addend is not None:
        addend += row * addend_strides[0] + cols * addend_strides[1]
        result += beta * tl.load(addend, cols < n).to(tl.float32)
    tl.store(output + row * n + cols, result, cols < n)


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
            m, n = output.shape
            partials = output.new_empty(len(lefts), m, n, dtype=torch.float32)
            bmm.launch(rights.mT, lefts.mT, partials.mT, "ieee", **config)
            strides = None if addend is None else addend.stride()
            sum_kernel[triton.cdiv(n, 256), m](
                partials, addend, output, strides, n, beta, alpha, len(lefts), 256
            )
        elif addend is None:
            plain(mat2.T, input.T, output.T, "ieee", **config)
        else:
            plain(addend.T, mat2.T, input.T, output.T, beta, alpha, "ieee", **config)

    return multiply
