"""A row that fits one block is read once. A few longer ones are shared among programs."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.helion.tuned import long_softmax
from ops.toolkit import autotune, spaces


def softmax_kernel(input, output):
    b, m, _ = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        x = input[batch.begin, rows, :].float()
        y = torch.exp(x - x.amax(1)[:, None])
        output[batch.begin, rows, :] = y / y.sum(1)[:, None]


@autotune(spaces.WHOLE_ROWS)
def whole_rows(input: Tensor, output: Tensor, **config: int) -> None:
    for tensors in batches(input, output):
        run(softmax_kernel, *tensors, blocks="M", reduction_loops=(None,), **config)


def accepts(input: Tensor, *_: object) -> bool:
    return 1 < input.shape[-1] <= spaces.LONGEST_WHOLE_ROW or spaces.has_few_long_rows(input)


def launch(input: Tensor, output: Tensor) -> None:
    (long_softmax.launch if spaces.has_few_long_rows(input) else whole_rows)(input, output)
