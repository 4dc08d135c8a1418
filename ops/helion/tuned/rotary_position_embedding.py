"""Interleaved pairs are read in full-width loads, and taken apart in registers."""

import helion.language as hl
from torch import Tensor

from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def rotary_kernel(input, sin, cos, output, backward: hl.constexpr):
    batch_size, length, heads, half = sin.shape
    for cols, rows in hl.tile([half, batch_size * length * heads]):
        b = (rows.index // (length * heads))[:, None]
        s, h = (rows.index // heads % length)[:, None], (rows.index % heads)[:, None]
        features = (2 * cols.begin + hl.arange(2 * cols.block_size))[None, :]
        inside = (b < batch_size) & (features < 2 * half)
        sine, cosine = sin[b, s, h, cols.index[None, :]], cos[b, s, h, cols.index[None, :]]
        sine = -sine.float() if backward else sine
        x, y = hl.split(hl.load(input, [b, s, h, features], inside).float().view(rows, cols, 2))
        rotated = hl.join(x * cosine - y * sine, x * sine + y * cosine)
        hl.store(output, [b, s, h, features], rotated.view(rows, 2 * cols.block_size), inside)


def accepts(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool) -> bool:
    return interleaved and min(sin.shape[2:]) > 1


@autotune(spaces.ROTARY)
def launch(input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, _: bool, **config: int) -> None:
    run(rotary_kernel, input, sin, cos, output, False, blocks="NM", **config)
