import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_elements
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(a, b, output):
    gate = ntl.cast(b, ntl.float32)
    output = a * gate * ntl.sigmoid(gate)


@autotune(spaces.ELEMENTWISE)
def launch(a: Tensor, b: Tensor, output: Tensor, **config: int) -> None:
    run(arrange_elements, application, a, b, output, **config)
