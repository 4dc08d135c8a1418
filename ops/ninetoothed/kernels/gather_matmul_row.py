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
    index = arrange_index(index, BLOCK_K).tile((-1,)).unsqueeze(0).expand(output.shape)
    return input, arrange_source(weight), index, arrange_source(bias), output, *scalars


def application(input, weight, index, bias, output, has_bias, precision):
    cols = output.offsets(1)[None, :]
    accumulator = ntl.zeros(output.shape, ntl.float32)
    for k in range(input.shape[0]):
        chosen = ntl.cast(index[k], ntl.int64)[:, None]
        right = weight.source[chosen, cols]
        accumulator = ntl.dot(input[k], right, accumulator, input_precision=precision)
    if has_bias:
        accumulator += bias.source[cols]
    output = accumulator


@autotune(spaces.GATHER_ROW)
def launch(
    input: Tensor,
    weight: Tensor,
    index: Tensor,
    bias: Tensor | None,
    output: Tensor,
    precision: str,
    **config: int,
) -> None:
    tensors = input, weight, index, bias, output
    run(arrangement, application, *tensors, bias is not None, precision, **config)
