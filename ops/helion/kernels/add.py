import helion.language as hl
from torch import Tensor

from ops.helion.runtime import run_flat
from ops.toolkit import autotune, spaces


def add_kernel(input, other, output):
    for tile in hl.tile(output.shape):
        output[tile] = input[tile].float() + other[tile]


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, other: Tensor, output: Tensor, **config: int) -> None:
    run_flat(add_kernel, input, other, output, **config)
