import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_elements
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(input, output):
    x = ntl.cast(input, ntl.float32)
    output = x * ntl.sigmoid(x)


@autotune(spaces.ELEMENTWISE)
def launch(input: Tensor, output: Tensor, **config: int) -> None:
    run(arrange_elements, application, input, output, **config)
