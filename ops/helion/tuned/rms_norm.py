"""A row that fits one block is read once."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.runtime import batches, run
from ops.toolkit import autotune, spaces


def rms_norm_kernel(input, weight, output, eps):
    b, m, _ = input.shape
    for rows, batch in hl.tile([m, b], block_size=[None, 1]):
        x = input[batch.begin, rows, :].float()
        y = x * torch.rsqrt((x * x).mean(1) + eps)[:, None]
        if weight is not None:
            y *= weight[None, :]
        output[batch.begin, rows, :] = y


def accepts(input: Tensor, *_: object) -> bool:
    return 1 < input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.WHOLE_ROWS)
def launch(input: Tensor, weight: Tensor | None, output: Tensor, eps: float, **config: int) -> None:
    for rows, results in batches(input, output):
        run(
            rms_norm_kernel,
            rows,
            weight,
            results,
            eps,
            blocks="M",
            reduction_loops=(None,),
            **config,
        )
