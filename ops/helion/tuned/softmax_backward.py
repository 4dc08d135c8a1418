"""A row that fits one block is read once."""

import helion.language as hl
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def softmax_backward_kernel(output, grad_output, grad_input):
    b, m, _ = output.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        y, grad = output[batch.begin, rows, :].float(), grad_output[batch.begin, rows, :]
        grad_input[batch.begin, rows, :] = y * (grad - (y * grad).sum(1)[:, None])


def accepts(output: Tensor, *_: object) -> bool:
    return 1 < output.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(output: Tensor, grad_output: Tensor, grad_input: Tensor, **config: int) -> None:
    for tensors in batches(output, grad_output, grad_input):
        run(softmax_backward_kernel, *tensors, blocks="M", reduction_loops=(None,), **config)
