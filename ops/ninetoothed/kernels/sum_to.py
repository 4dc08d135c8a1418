import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_rows
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, output, *scalars, BLOCK_M, BLOCK_N):
    return arrange_rows(input, BLOCK_M, BLOCK_N), output.tile((BLOCK_M,)), *scalars


def application(input, output, scale, stages):
    total = ntl.zeros(input.dtype.shape, ntl.float32)
    for block in ntl.range(input.shape[0], num_stages=stages):
        total += input[block]
    output = scale * ntl.sum(total, 1)


@autotune(spaces.SUMS)
def launch(input: Tensor, output: Tensor, scale: float, **config: int) -> None:
    run(arrangement, application, input, output, scale, config["num_stages"], **config)
