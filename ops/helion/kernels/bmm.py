import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import run_product
from ops.toolkit import autotune, spaces


def bmm_kernel(input, mat2, output):
    b, m, n = output.shape
    for rows, cols, batch in hl.tile([m, n, b], block_size=[None, None, 1]):
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for inner in hl.tile(input.size(2)):
            left, right = input[batch.begin, rows, inner], mat2[batch.begin, inner, cols]
            accumulator = hl.dot(left, right, accumulator)
        output[batch.begin, rows, cols] = accumulator


@autotune(spaces.MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, precision: str, **config: int) -> None:
    run_product(bmm_kernel, input, mat2, output, precision=precision, **config)
