"""Interleaved pairs are read in full-width loads, and taken apart in registers.

Halves get tiles of whole rows, with constant heads.
"""

import ninetoothed.language as ntl

from ops.ninetoothed.kernels import rotary_position_embedding as plain
from ops.ninetoothed.kernels.tiling import arrange_tiles
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import autotune


def arrangement(input, sin, cos, output, backward, BLOCK_M, BLOCK_N):
    widths = (input, 2 * BLOCK_N), (sin, BLOCK_N), (cos, BLOCK_N), (output, 2 * BLOCK_N)
    tiles = (tensor.flatten(end_dim=-1).tile((BLOCK_M, width)) for tensor, width in widths)
    return *tiles, backward


def application(input, sin, cos, output, backward):
    sine, cosine = sin, cos
    if backward:
        sine = -sine.to(ntl.float32)
    x, y = ntl.split(ntl.cast(input, ntl.float32).reshape(sin.shape[0], sin.shape[1], 2))
    output = ntl.interleave(x * cosine - y * sine, x * sine + y * cosine)


def rotate(*arguments, backward: bool, **config) -> None:
    input, sin, cos, output, interleaved = arguments
    if interleaved:
        run(arrangement, application, input, sin, cos, output, backward, **config)
        return
    # With the two features of each pair swapped, the rotation goes the other way.
    inputs, outputs = (pairs(x, False)[:: -1 if backward else 1] for x in (input, output))
    tensors = *inputs, sin, cos, *outputs
    run(arrange_tiles, plain.application, *tensors, static=sin.shape[2:], **config)


def accepts(*_: object) -> bool:
    return True


@autotune(spaces.ROTARY)
def launch(*arguments, **config: int) -> None:
    rotate(*arguments, backward=False, **config)
