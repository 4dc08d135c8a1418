import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.gathering import arrange_index, arrange_source
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(input, weight, index, bias, output, *scalars, BLOCK_M, BLOCK_N, BLOCK_K):
    output = output.tile((BLOCK_M, BLOCK_N))
    input = input.tile((BLOCK_M, BLOCK_K)).tile((1, -1)).expand((-1, output.shape[1]))
    input.dtype = input.dtype.squeeze(0)
    index = arrange_index(index, BLOCK_N).unsqueeze(0).expand((output.shape[0], -1))
    return input, arrange_source(weight), index, arrange_source(bias), output, *scalars


def application(input, weight, index, bias, output, has_bias, activation, precision):
    chosen = ntl.cast(index, ntl.int64)[None, :]
    x = ntl.zeros(output.shape, ntl.float32)
    for k in range(input.shape[0]):
        right = weight.source[chosen, input[k].offsets(1)[:, None]]
        x = ntl.dot(input[k], right, x, input_precision=precision)
    if has_bias:
        x += bias.source[chosen]
    if activation == "relu":
        x = ntl.where(x < 0, 0, x)
    elif activation == "gelu":
        x *= 0.5 + 0.5 * ntl.erf(x * 0.5**0.5)
    elif activation == "silu":
        x *= ntl.sigmoid(x)
    output = x


@autotune(spaces.GATHER_COL)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    activation: str | None,
    precision: str,
    **config: int,
) -> None:
    tensors = input, weight, index, bias, output
    run(arrangement, application, *tensors, bias is not None, activation, precision, **config)
