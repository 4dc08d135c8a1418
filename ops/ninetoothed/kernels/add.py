from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_elements
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(input, other, output):
    output = input + other


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, other: Tensor, output: Tensor, **config: int) -> None:
    run(arrange_elements, application, input, other, output, **config)
