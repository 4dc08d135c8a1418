from typing import Any

import torch
from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels import sum_to
from ops.cuda.kernels.rows import row_tile
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

rms_norm_backward = Kernel(__file__, "rms_norm_backward")


def differentiate(
    kernel: Kernel,
    most_blocks: int,
    input: Tensor,
    weight: Tensor | None,
    grad_output: Tensor,
    addend: Tensor | None,
    grad_input: Tensor,
    grad_weight: Tensor | None,
    eps: float,
    unit_offset: bool = False,
    /,
    **config: int,
) -> None:
    tensors, partials = (input, weight, grad_output, addend, grad_input), None
    tile = row_tile(*tensors, **config)
    blocks = min(tile.grid(input), most_blocks)
    if grad_weight is not None:
        partials = input.new_empty(blocks, input.shape[-1], dtype=torch.float32)
    kernel[input.dtype, input.ndim, tile](blocks, tile.block)(*tensors, partials, eps, unit_offset)
    if partials is not None:
        sum_to.launch(partials.T, grad_weight, 1.0)


@autotune(spaces.TALL_ROWS)
def launch(input: Tensor, *rest: Any, **config: int) -> None:
    differentiate(rms_norm_backward, input.numel(), input, *rest, **config)
