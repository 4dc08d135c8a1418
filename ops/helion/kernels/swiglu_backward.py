import helion.language as hl
from torch import Tensor

from ops.helion.runtime import run_flat
from ops.toolkit import autotune, spaces


def swiglu_backward_kernel(a, b, grad_output, grad_a, grad_b):
    for tile in hl.tile(grad_a.shape):
        gate = b[tile].float()
        sigmoid = gate.sigmoid()
        grad = grad_output[tile] * sigmoid
        grad_a[tile] = grad * gate
        grad_b[tile] = grad * a[tile] * (1 + gate * (1 - sigmoid))


@autotune(spaces.ELEMENTWISE)
def launch(*tensors: Tensor, **config: int) -> None:
    run_flat(swiglu_backward_kernel, *tensors, **config)
