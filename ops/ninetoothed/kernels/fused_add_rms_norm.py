import ninetoothed.language as ntl

from ops.ninetoothed.kernels.rms_norm import gain_of
from ops.ninetoothed.kernels.tiling import arrange_rows
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune

TAKES = ("unit_offset",)


def arrangement(input, residual, weight, output, total, *scalars, BLOCK_M, BLOCK_N):
    input, residual, output, total = (
        arrange_rows(tensor, BLOCK_M, BLOCK_N) for tensor in (input, residual, output, total)
    )
    if weight.ndim:
        weight = arrange_rows(weight.unsqueeze(0), 1, BLOCK_N).expand((input.shape[0], -1))
    return input, residual, weight, output, total, *scalars


def application(input, residual, weight, output, total, eps, has_weight, unit_offset):
    squares = ntl.zeros(input.dtype.shape, ntl.float32)
    for block in range(input.shape[0]):
        x = input[block].to(ntl.float32) + residual[block]
        total[block] = x
        squares += x * x
    scale = ntl.rsqrt(ntl.sum(squares, 1) / input.source.shape[-1] + eps)[:, None]

    for block in range(input.shape[0]):
        y = (input[block].to(ntl.float32) + residual[block]) * scale
        if has_weight:
            gain = gain_of(weight[block], unit_offset)
            y *= gain
        output[block] = y


@autotune(spaces.ROWS)
def launch(input, residual, weight, output, total, eps, unit_offset=False, **config: int) -> None:
    tensors = input, residual, weight, output, total
    run(arrangement, application, *tensors, eps, weight is not None, unit_offset, **config)
