import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.tiling import arrange_elements
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune

TAKES = ("activation",)


def arrangement(*arguments, BLOCK_N):
    *tensors, activation = arguments
    return *arrange_elements(*tensors, BLOCK_N=BLOCK_N), activation


def logit(gate, activation):
    """An activation is `gate * sigmoid(logit)`, since `1 + tanh(u)` is `2 * sigmoid(2 * u)`."""
    return gate if activation == "silu" else 1.5957691216 * gate * (1 + 0.044715 * gate * gate)


def application(a, b, output, activation):
    gate = ntl.cast(b, ntl.float32)
    logits = logit(gate, activation)
    output = a * gate * ntl.sigmoid(logits)


@autotune(spaces.ELEMENTWISE)
def launch(a: Tensor, b: Tensor, output: Tensor, activation: str = "silu", **config: int) -> None:
    run(arrangement, application, a, b, output, activation, **config)
