"""Interleaved pairs are read in full-width loads, and taken apart in registers."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.shared import spaces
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


def accepts(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool) -> bool:
    return interleaved


@autotune(spaces.ROTARY)
def launch(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, _: bool, **config: int) -> None:
    run(arrangement, application, input, sin, cos, output, False, **config)
