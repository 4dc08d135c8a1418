import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_elements
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def application(a, b, grad_output, grad_a, grad_b):
    x = a
    gate = ntl.cast(b, ntl.float32)
    sigmoid = ntl.sigmoid(gate)
    grad = grad_output * sigmoid
    grad_a = grad * gate
    grad_b = grad * x * (1 + gate * (1 - sigmoid))


@autotune(spaces.ELEMENTWISE)
def launch(*tensors: Tensor, **config: int) -> None:
    run(arrange_elements, application, *tensors, **config)
