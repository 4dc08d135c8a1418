import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.making import run
from ops.shared import spaces
from ops.shared.operators.rotary_position_embedding import pairs
from ops.shared.tuning import autotune


def arrangement(*tensors, BLOCK_M, BLOCK_N):
    return tuple(tensor.flatten(end_dim=-1).tile((BLOCK_M, BLOCK_N)) for tensor in tensors)


def application(first, second, sin, cos, out_first, out_second):
    sine, cosine = sin, cos
    x = ntl.cast(first, ntl.float32)
    y = ntl.cast(second, ntl.float32)
    out_first = x * cosine - y * sine
    out_second = x * sine + y * cosine


@autotune(spaces.ROTARY)
def launch(
    input: Tensor, sin: Tensor, cos: Tensor, output: Tensor, interleaved: bool, **config: int
) -> None:
    inputs, outputs = pairs(input, interleaved), pairs(output, interleaved)
    run(arrangement, application, *inputs, sin, cos, *outputs, **config)
