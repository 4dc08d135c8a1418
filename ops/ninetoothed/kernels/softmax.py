import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_rows
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, output, BLOCK_M, BLOCK_N):
    return arrange_rows(input, BLOCK_M, BLOCK_N), arrange_rows(output, BLOCK_M, BLOCK_N)


def application(input, output):
    peak = ntl.full((input.dtype.shape[0],), float("-inf"), ntl.float32)
    total = ntl.zeros_like(peak)
    for block in range(input.shape[0]):
        x = input[block].to(ntl.float32)
        new_peak = ntl.maximum(peak, ntl.max(x, 1))
        shift = ntl.where(new_peak == float("-inf"), 0, new_peak)  # -inf minus -inf is NaN.
        total = total * ntl.exp(peak - shift) + ntl.sum(ntl.exp(x - shift[:, None]), 1)
        peak = new_peak

    for block in range(input.shape[0]):
        output[block] = ntl.exp(input[block] - peak[:, None]) / total[:, None]


@autotune(spaces.ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    run(arrangement, application, input, output, other=float("-inf"), **config)
