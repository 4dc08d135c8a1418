import helion.language as hl
from torch import Tensor

from ops.helion.runtime import run_flat
from ops.toolkit import autotune, spaces


def silu_backward_kernel(input, grad_output, grad_input):
    for tile in hl.tile(grad_input.shape):
        x = input[tile].float()
        sigmoid = x.sigmoid()
        grad_input[tile] = grad_output[tile] * sigmoid * (1 + x * (1 - sigmoid))


@autotune(spaces.ELEMENTWISE)
def launch(*tensors: Tensor, **config: int) -> None:
    run_flat(silu_backward_kernel, *tensors, **config)
