import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def softmax_backward_kernel(output, grad_output, grad_input):
    b, m, n = output.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        mean = hl.zeros([rows], dtype=torch.float32)
        for cols in hl.tile(n):
            y = output[batch.begin, rows, cols].float()
            mean += (y * grad_output[batch.begin, rows, cols]).sum(1)

        for cols in hl.tile(n):
            centred = grad_output[batch.begin, rows, cols] - mean[:, None]
            grad_input[batch.begin, rows, cols] = output[batch.begin, rows, cols] * centred


@autotune(spaces.ROWS)
def launch(output: Tensor, grad_output: Tensor, grad_input: Tensor, **config: int) -> None:
    for tensors in batches(output, grad_output, grad_input):
        run(softmax_backward_kernel, *tensors, blocks="MNN", **config)
