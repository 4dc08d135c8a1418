"""A row that fits one block is read once."""

import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.rms_norm import gain_of
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, weight, output, *scalars, BLOCK_M, BLOCK_N):
    input = input.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N))
    if weight.ndim:
        weight = weight.unsqueeze(0).tile((1, BLOCK_N)).expand((input.shape[0], -1))
    return input, weight, output.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N)), *scalars


def application(input, weight, output, eps, has_weight, unit_offset):
    x = ntl.cast(input, ntl.float32)
    y = x * ntl.rsqrt(ntl.sum(x * x, 1) / input.source.shape[-1] + eps)[:, None]
    if has_weight:
        gain = gain_of(weight, unit_offset)
        y *= gain
    output = y


def accepts(input: Tensor, *_: object) -> bool:
    return input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(
    input: Tensor,
    weight: Tensor | None,
    output: Tensor,
    eps: float,
    unit_offset: bool = False,
    **config: int,
) -> None:
    run(
        arrangement,
        application,
        input,
        weight,
        output,
        eps,
        weight is not None,
        unit_offset,
        **config,
    )
