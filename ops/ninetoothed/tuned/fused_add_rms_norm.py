"""A row that fits one block is read once."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.rms_norm import gain_of
from ops.ninetoothed.kernels.tiling import arrange_tiles
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, residual, weight, output, total, *scalars, **blocks):
    input, residual, output, total = arrange_tiles(input, residual, output, total, **blocks)
    if weight.ndim:
        weight = weight.unsqueeze(0).tile((1, blocks["BLOCK_N"])).expand((input.shape[0], -1))
    return input, residual, weight, output, total, *scalars


def application(input, residual, weight, output, total, eps, has_weight, unit_offset):
    # Every load comes first, so that a decoding step waits for memory only once.
    gain = weight if has_weight else 1
    gain = gain_of(gain, unit_offset)
    x = ntl.cast(input, ntl.float32) + residual
    total = x
    output = x * ntl.rsqrt(ntl.sum(x * x, 1) / input.source.shape[-1] + eps)[:, None] * gain


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(input, residual, weight, output, total, eps, unit_offset=False, **config: int) -> None:
    tensors = input, residual, weight, output, total
    scalars = eps, weight is not None, unit_offset
    static = {1, input.shape[-1]}  # In a decoding step it spares the divisions that find a row.
    run(arrangement, application, *tensors, *scalars, static=static, **config)
