import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def softmax_kernel(input, output):
    b, m, n = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        peak = hl.full([rows], -torch.inf, dtype=torch.float32)
        total = hl.zeros([rows], dtype=torch.float32)
        for cols in hl.tile(n):
            x = input[batch.begin, rows, cols].float()
            new_peak = torch.maximum(peak, x.amax(1))
            shift = torch.where(new_peak == -torch.inf, 0, new_peak)  # -inf minus -inf is NaN.
            total = total * torch.exp(peak - shift) + torch.exp(x - shift[:, None]).sum(1)
            peak = new_peak

        for cols in hl.tile(n):
            y = torch.exp(input[batch.begin, rows, cols] - peak[:, None])
            output[batch.begin, rows, cols] = y / total[:, None]


@autotune(spaces.ROWS)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    for tensors in batches(input, output):
        run(softmax_kernel, *tensors, blocks="MNN", **config)
