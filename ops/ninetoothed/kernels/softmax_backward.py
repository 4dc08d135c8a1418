import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_rows
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(*tensors, BLOCK_M, BLOCK_N):
    return tuple(arrange_rows(tensor, BLOCK_M, BLOCK_N) for tensor in tensors)


def application(output, grad_output, grad_input):
    products = ntl.zeros(output.dtype.shape, ntl.float32)
    for block in range(output.shape[0]):
        products += output[block].to(ntl.float32) * grad_output[block]
    mean = ntl.sum(products, 1)[:, None]

    for block in range(output.shape[0]):
        grad_input[block] = output[block] * (grad_output[block] - mean)


@autotune(spaces.ROWS)
def launch(*tensors: Tensor, **config: int) -> None:
    run(arrangement, application, *tensors, **config)
