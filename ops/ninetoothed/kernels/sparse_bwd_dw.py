import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.gathering import active_rows, arrange_index, arrange_source
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(
    input, grad_output, active_chunks, output, *scalars, repeats, BLOCK_M, BLOCK_N, BLOCK_K
):
    output = output.tile((BLOCK_M, BLOCK_N))
    chunks = arrange_index(active_chunks, BLOCK_M, repeats)
    chunks = chunks.unsqueeze(1).expand((-1, output.shape[1]))
    input = input.tile((BLOCK_K, BLOCK_N)).tile((-1, 1)).expand((chunks.shape[0], -1))
    input.dtype = input.dtype.squeeze(1)
    return input, arrange_source(grad_output), chunks, output, *scalars


def application(input, grad_output, active_chunks, output, chunk_size, precision):
    rows = active_rows(active_chunks, output.offsets(0), output.source.shape[0], chunk_size)
    accumulator = ntl.zeros(output.shape, ntl.float32)
    for k in range(input.shape[0]):
        left = grad_output.source[input[k].offsets(0)[None, :], rows[:, None]]
        accumulator = ntl.dot(left, input[k], accumulator, input_precision=precision)
    output.source[rows[:, None], output.offsets(1)[None, :]] = accumulator


@autotune(spaces.SPARSE_DW)
def launch(
    input: Tensor,
    grad_output: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    precision: str,
    **config: int,
) -> None:
    arguments = input, grad_output, active_chunks, output.zero_(), chunk_size, precision
    run(arrangement, application, *arguments, repeats=chunk_size, **config)
