import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_rows
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune

TAKES = ("unit_offset",)


def arrangement(input, weight, output, *scalars, BLOCK_M, BLOCK_N):
    input = arrange_rows(input, BLOCK_M, BLOCK_N)
    if weight.ndim:
        weight = arrange_rows(weight.unsqueeze(0), 1, BLOCK_N).expand((input.shape[0], -1))
    return input, weight, arrange_rows(output, BLOCK_M, BLOCK_N), *scalars


def gain_of(weight, unit_offset):
    return 1 + ntl.cast(weight, ntl.float32) if unit_offset else weight


def application(input, weight, output, eps, has_weight, unit_offset):
    squares = ntl.zeros(input.dtype.shape, ntl.float32)
    for block in range(input.shape[0]):
        x = input[block].to(ntl.float32)
        squares += x * x
    scale = ntl.rsqrt(ntl.sum(squares, 1) / input.source.shape[-1] + eps)[:, None]

    for block in range(input.shape[0]):
        y = input[block] * scale
        if has_weight:
            gain = gain_of(weight[block], unit_offset)
            y *= gain
        output[block] = y


@autotune(spaces.ROWS)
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
