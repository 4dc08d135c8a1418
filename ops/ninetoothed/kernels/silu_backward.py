import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_elements
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(input, grad_output, grad_input):
    x = ntl.cast(input, ntl.float32)
    grad = grad_output
    sigmoid = ntl.sigmoid(x)
    grad_input = grad * sigmoid * (1 + x * (1 - sigmoid))


@autotune(spaces.ELEMENTWISE)
def launch(*tensors: Tensor, **config: int) -> None:
    run(arrange_elements, application, *tensors, **config)
