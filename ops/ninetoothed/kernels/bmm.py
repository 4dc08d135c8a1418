from torch import Tensor

from ops.ninetoothed.kernels import mm
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, mat2, output, precision, BLOCK_M, BLOCK_N, BLOCK_K):
    output = output.tile((1, BLOCK_M, BLOCK_N))
    output.dtype = output.dtype.squeeze(0)
    input = input.tile((1, BLOCK_M, BLOCK_K)).tile((1, 1, -1)).expand((-1, -1, output.shape[2]))
    input.dtype = input.dtype.squeeze((0, 1))
    input.dtype.dtype = input.dtype.dtype.squeeze(0)
    mat2 = mat2.tile((1, BLOCK_K, BLOCK_N)).tile((1, -1, 1)).expand((-1, output.shape[1], -1))
    mat2.dtype = mat2.dtype.squeeze((0, 2))
    mat2.dtype.dtype = mat2.dtype.dtype.squeeze(0)
    return input, mat2, output, precision


@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    run(arrangement, mm.application, input, mat2, output, precision, **config)
