import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels import mm
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, mat1, mat2, output, beta, alpha, precision, BLOCK_M, BLOCK_N, BLOCK_K):
    *matrices, _ = mm.arrangement(mat1, mat2, output, precision, BLOCK_M, BLOCK_N, BLOCK_K)
    return input.tile((BLOCK_M, BLOCK_N)), *matrices, beta, alpha, precision


def application(input, mat1, mat2, output, beta, alpha, precision):
    result = mm.product(mat1, mat2, output, precision)
    output = beta * ntl.cast(input, ntl.float32) + alpha * result


@autotune(spaces.ADDMM)
def launch(
    input: Tensor,
    mat1: Tensor,
    mat2: Tensor,
    output: Tensor,
    beta: float,
    alpha: float,
    precision: str,
    **config: int,
) -> None:
    run(arrangement, application, input, mat1, mat2, output, beta, alpha, precision, **config)
