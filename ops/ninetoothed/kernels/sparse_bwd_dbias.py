import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.gathering import active_rows, arrange_index
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune


def arrangement(grad_output, active_chunks, output, chunk_size, repeats, BLOCK_M, BLOCK_N):
    chunks = arrange_index(active_chunks, BLOCK_N, repeats)
    grad_output = grad_output.tile((BLOCK_M, BLOCK_N)).expand((1, chunks.shape[0]))
    return grad_output, chunks, output.tile((BLOCK_N,)), chunk_size


def application(grad_output, active_chunks, output, chunk_size):
    cols = active_rows(active_chunks, output.offsets(0), output.source.shape[0], chunk_size)
    rows = ntl.cast(grad_output.offsets(0), ntl.int64)[:, None]
    total = ntl.zeros(grad_output.shape, ntl.float32)
    for start in range(0, grad_output.source.shape[0], grad_output.shape[0]):
        total += grad_output.source[start + rows, cols[None, :]]
    output.source[cols] = ntl.sum(total, 0)


@autotune(spaces.SPARSE_DBIAS)
def launch(
    grad_output: Tensor, active_chunks: Tensor, output: Tensor, chunk_size: int, **config: int
) -> None:
    arguments = grad_output, active_chunks, output, chunk_size
    run(arrangement, application, *arguments, repeats=chunk_size, **config)
