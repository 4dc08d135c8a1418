import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run_product
from ops.toolkit import autotune, spaces


def mm_kernel(input, mat2, output):
    for rows, cols in hl.tile(output.shape):
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for inner in hl.tile(input.size(1)):
            accumulator = hl.dot(input[rows, inner], mat2[inner, cols], accumulator)
        output[rows, cols] = accumulator


@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    run_product(mm_kernel, input, mat2, output, precision=precision, **config)
