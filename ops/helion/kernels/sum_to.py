import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def sum_kernel(input, output, scale):
    b, m, n = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        total = hl.zeros([rows], dtype=torch.float32)
        for cols in hl.tile(n):
            total += input[batch.begin, rows, cols].float().sum(1)
        output[batch.begin, rows, 0] = scale * total


@autotune(spaces.SUMS)
def launch(input: Tensor, output: Tensor, scale: float, **config: int) -> None:
    if input.shape[-2] == 1:  # Only so is a tile stored to one element.
        config |= {"BLOCK_M": 1, "static": False}
    for tensors in batches(input, output.view(*input.shape[:-1], 1)):
        run(sum_kernel, *tensors, scale, blocks="MN", **config)
