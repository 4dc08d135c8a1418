import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, mat2, output, precision, BLOCK_M, BLOCK_N, BLOCK_K):
    output = output.tile((BLOCK_M, BLOCK_N))
    input = input.tile((BLOCK_M, BLOCK_K)).tile((1, -1)).expand((-1, output.shape[1]))
    input.dtype = input.dtype.squeeze(0)
    mat2 = mat2.tile((BLOCK_K, BLOCK_N)).tile((-1, 1)).expand((output.shape[0], -1))
    mat2.dtype = mat2.dtype.squeeze(1)
    return input, mat2, output, precision


def product(input, mat2, output, precision):
    accumulator = ntl.zeros(output.shape, ntl.float32)
    for k in range(input.shape[0]):
        accumulator = ntl.dot(input[k], mat2[k], accumulator, input_precision=precision)
    return accumulator


def application(input, mat2, output, precision):
    output = product(input, mat2, output, precision)


@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    run(arrangement, application, input, mat2, output, precision, **config)
