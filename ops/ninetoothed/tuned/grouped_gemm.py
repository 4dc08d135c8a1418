"""The weights' sizes are constants, which lets the compiler drop the masks along them."""

from torch import Tensor

from ops.ninetoothed.kernels import grouped_gemm as plain
from ops.shared import spaces
from ops.shared.tuning import autotune


def accepts(input: Tensor, *_: object) -> bool:
    return input.itemsize == 2


@autotune(spaces.EXPERTS)
def launch(input: Tensor, weight: Tensor, *rest, **config) -> None:
    plain.multiply(input, weight, *rest, static=weight.shape, **config)
