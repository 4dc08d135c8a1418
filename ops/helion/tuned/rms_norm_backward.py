"""A row that fits one block is read once, and the weight's gradient adds up in registers."""

import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.rms_norm_backward import differentiate, shares_of
from ops.toolkit import autotune, spaces


def rms_norm_backward_kernel(input, grad_output, addend, grad_input, partials, weight, eps):
    b, m, n = input.shape
    for band, batch in hl.tile([m, b], block_size=[None, 1]):
        shares = hl.zeros([n], dtype=torch.float32)
        if weight is not None:
            gain = weight[None, :].float()
        for rows in hl.tile(band.begin, band.end):
            x, grad = input[batch.begin, rows, :].float(), grad_output[batch.begin, rows, :].float()
            scale = torch.rsqrt((x * x).sum(1) / n + eps)[:, None]
            shares += shares_of(grad * x * scale, rows.index < m)
            if weight is not None:
                grad *= gain
            along = scale * scale * (grad * x).sum(1)[:, None] / n
            result = scale * (grad - along * x)
            if addend is not None:
                result += addend[batch.begin, rows, :]
            grad_input[batch.begin, rows, :] = result
        if partials is not None:
            partials[batch.begin, band.id, :] = shares


def accepts(input: Tensor, *_: object) -> bool:
    return min(input.shape[-2:]) > 1 and input.shape[-1] <= spaces.LONGEST_WHOLE_ROW


@autotune(spaces.BANDS)
def launch(*arguments, BLOCK_M: int, STEPS: int, **config: int) -> None:
    blocks = {"BLOCK_M": BLOCK_M * STEPS, "BLOCK_R": BLOCK_M}  # A band, and a step's rows.
    options = {"blocks": "MR", "range_num_stages": (0, config["num_stages"])}
    differentiate(rms_norm_backward_kernel, *arguments, **options, **blocks, **config)
