"""A row that fits one block is read once."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_tiles
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, residual, weight, output, total, eps, has_weight, **blocks):
    input, residual, output, total = arrange_tiles(input, residual, output, total, **blocks)
    if weight.ndim:
        weight = weight.unsqueeze(0).tile((1, blocks["BLOCK_N"])).expand((input.shape[0], -1))
    return input, residual, weight, output, total, eps, has_weight


def application(input, residual, weight, output, total, eps, has_weight):
    # Every load comes first, so that a decoding step waits for memory only once.
    gain = weight if has_weight else 1
    x = ntl.cast(input, ntl.float32) + residual
    total = x
    output = x * ntl.rsqrt(ntl.sum(x * x, 1) / input.source.shape[-1] + eps)[:, None] * gain


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(input: Tensor, residual: Tensor, weight: Tensor | None, *rest, **config: int) -> None:
    run(arrangement, application, input, residual, weight, *rest, weight is not None, **config)
