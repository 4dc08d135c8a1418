import helion.language as hl
from torch import Tensor

from ops.helion.runtime import run_flat
from ops.toolkit import autotune, spaces


def swiglu_kernel(a, b, output):
    for tile in hl.tile(output.shape):
        gate = b[tile].float()
        output[tile] = a[tile] * gate * gate.sigmoid()


@autotune(spaces.ELEMENTWISE)
def launch(a: Tensor, b: Tensor, output: Tensor, **config: int) -> None:
    run_flat(swiglu_kernel, a, b, output, **config)
