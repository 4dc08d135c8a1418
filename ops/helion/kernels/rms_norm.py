import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def rms_norm_kernel(input, weight, output, eps):
    b, m, n = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        squares = hl.zeros([rows], dtype=torch.float32)
        for cols in hl.tile(n):
            x = input[batch.begin, rows, cols].float()
            squares += (x * x).sum(1)
        scale = torch.rsqrt(squares / n + eps)[:, None]

        for cols in hl.tile(n):
            y = input[batch.begin, rows, cols] * scale
            if weight is not None:
                y *= weight[cols][None, :]
            output[batch.begin, rows, cols] = y


@autotune(spaces.ROWS)
def launch(input: Tensor, weight: Tensor | None, output: Tensor, eps: float, **config: int) -> None:
    for rows, results in batches(input, output):
        run(rms_norm_kernel, rows, weight, results, eps, blocks="MNN", **config)
