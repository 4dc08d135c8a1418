"""Programs walk a product's tiles in groups, and constant sizes let the compiler drop the masks.

A strip beside each tile gives widths that are no power of two, and so waves that fill the GPU.
"""

import math

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels import bmm, mm
from ops.ninetoothed.runtime import run
from ops.ninetoothed.tuned.copying import copy
from ops.shared import spaces
from ops.shared.tuning import autotune
from ops.shared.views.relayout import realigned, worth_aligning


def in_groups(tiles, GROUP):
    """Go down `GROUP` columns of tiles at once, so that concurrent programs share operands."""
    tile, tiles.dtype = tiles.dtype, None
    groups = tiles.tile((1,) * (tiles.ndim - 2) + (-1, GROUP)).ravel()
    groups.dtype = tile
    return groups


def arrangement(input, *rest, is_bias, BLOCK_N, STRIP, GROUP, **blocks):
    """`mat2`, the output and the addend come twice: for the tiles, and for their strips."""
    arrange = bmm.arrangement if input.ndim == 3 else mm.arrangement
    blocks["BLOCK_N"], arranged = BLOCK_N + STRIP, []
    for first, cols in (0, slice(BLOCK_N)), (3, slice(BLOCK_N, None)):
        mat2, output, addend = rest[first : first + 3]
        lefts, rights, results, _ = arrange(input, mat2, output, None, **blocks)
        if is_bias:
            addend = addend[:1].tile((1, BLOCK_N + STRIP)).expand((results.shape[0], -1))
        elif addend.ndim:
            addend = addend.tile(results.dtype.shape)
        for tiles in rights.dtype, results, addend:
            if STRIP and tiles.ndim:
                tiles.dtype = tiles.dtype[:, cols]
        arranged += rights, results, addend
    return tuple(in_groups(x, GROUP) if x.ndim else x for x in (lefts, *arranged, *rest[6:]))


def application(
    input,
    mat2,
    output,
    addend,
    mat2_strip,
    output_strip,
    addend_strip,
    beta,
    alpha,
    has_addend,
    has_strip,
):
    accumulator = ntl.zeros(output.shape, ntl.float32)
    if has_strip:
        strip = ntl.zeros(output_strip.shape, ntl.float32)
    for k in range(input.shape[0]):
        left, right = input[k], mat2[k]
        if has_strip:
            strip = ntl.dot(left, mat2_strip[k], strip)
        accumulator = ntl.dot(left, right, accumulator)

    if has_addend:
        accumulator = beta * ntl.cast(addend, ntl.float32) + alpha * accumulator
    output = accumulator
    if has_strip:
        if has_addend:
            strip = beta * ntl.cast(addend_strip, ntl.float32) + alpha * strip
        output_strip = strip


@autotune(spaces.WAVES)
def launch(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    *scalars: float,
    GROUP: int,
    **config: int,
) -> None:
    across = math.ceil(output.shape[-1] / (config["BLOCK_N"] + config["STRIP"]))
    run(
        arrangement,
        application,
        input,
        *(mat2, output, addend) * 2,
        *scalars,
        addend is not None,
        config["STRIP"] > 0,
        static=range(0, 2**31, 128),  # Each is compiled anew, which only pays if tiles divide it.
        is_bias=addend is not None and spaces.is_bias(addend),
        GROUP=math.gcd(GROUP, across),
        **config,
    )


def accepts(input: Tensor, output: Tensor) -> bool:
    return input.itemsize == 2 and spaces.is_wide_product(output)


def aligned(matrix: Tensor) -> bool:
    """Only such rows get pipelined loads."""
    *strides, last = matrix.stride()
    return last == 1 and math.gcd(matrix.data_ptr(), matrix.shape[-1], *strides) % 16 == 0


def multiply(
    input: Tensor, mat2: Tensor, output: Tensor, addend: Tensor | None, beta: float, alpha: float
) -> None:
    if worth_aligning(input, mat2, output):
        input, mat2 = (realigned(matrix, aligned, copy) for matrix in (input, mat2))
    launch(input, mat2, output, addend, beta, alpha)
