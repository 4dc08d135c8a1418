"""A row that fits one block is read once."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, weight, output, eps, has_weight, BLOCK_M, BLOCK_N):
    input = input.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N))
    if weight.ndim:
        weight = weight.unsqueeze(0).tile((1, BLOCK_N)).expand((input.shape[0], -1))
    return input, weight, output.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N)), eps, has_weight


def application(input, weight, output, eps, has_weight):
    x = ntl.cast(input, ntl.float32)
    y = x * ntl.rsqrt(ntl.sum(x * x, 1) / input.source.shape[-1] + eps)[:, None]
    if has_weight:
        y *= weight
    output = y


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(input: Tensor, weight: Tensor | None, output: Tensor, eps: float, **config: int) -> None:
    run(arrangement, application, input, weight, output, eps, weight is not None, **config)
