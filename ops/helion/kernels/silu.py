import helion.language as hl
from torch import Tensor

from ops.helion.runtime import run_flat
from ops.toolkit import autotune, spaces


def silu_kernel(input, output):
    for tile in hl.tile(output.shape):
        x = input[tile].float()
        output[tile] = x * x.sigmoid()


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    run_flat(silu_kernel, input, output, **config)
