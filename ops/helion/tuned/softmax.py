"""A row that fits one block is read once."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def softmax_kernel(input, output):
    b, m, _ = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        x = input[batch.begin, rows, :].float()
        y = torch.exp(x - x.amax(1)[:, None])
        output[batch.begin, rows, :] = y / y.sum(1)[:, None]


def accepts(input: Tensor, *_: object) -> bool:
    return 1 < input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    for tensors in batches(input, output):
        run(softmax_kernel, *tensors, blocks="M", reduction_loops=(None,), **config)
