import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run_product
from ops.toolkit import autotune, spaces


def addmm_kernel(input, mat1, mat2, output, beta, alpha):
    for rows, cols in hl.tile(output.shape):
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for inner in hl.tile(mat1.size(1)):
            accumulator = hl.dot(mat1[rows, inner], mat2[inner, cols], accumulator)
        output[rows, cols] = beta * input[rows, cols].float() + alpha * accumulator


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
    tensors = input, mat1, mat2, output
    run_product(addmm_kernel, *tensors, beta, alpha, precision=precision, **config)
