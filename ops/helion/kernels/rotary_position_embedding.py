import helion.language as hl
from torch import Tensor

from ops.helion.runtime import run_flat
from ops.toolkit import autotune, pairs, spaces


def rotary_kernel(first, second, sin, cos, out_first, out_second):
    for tile in hl.tile(sin.shape):
        x, y = first[tile].float(), second[tile].float()
        out_first[tile] = x * cos[tile] - y * sin[tile]
        out_second[tile] = x * sin[tile] + y * cos[tile]


@autotune(spaces.ELEMENTWISE)
def launch(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool, **config: int
) -> None:
    inputs, outputs = pairs(input, interleaved), pairs(output, interleaved)
    run_flat(rotary_kernel, *inputs, sin, cos, *outputs, **config)
