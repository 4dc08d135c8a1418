import ninetoothed.language as ntl
from torch import Tensor

from ops.ninetoothed.kernels.gathering import (
    active_rows,
    arrange_index,
    arrange_source,
    first_mentions,
)
from ops.ninetoothed.runtime import run
from ops.shared import spaces
from ops.shared.tuning import autotune

TAKES = ("repeats",)


def distinct_arrangement(chunks, listed, output):
    return chunks.tile((32,)), arrange_source(listed), output.tile((32,))


def distinct_application(chunks, listed, output):
    places = output.offsets(0)
    found = first_mentions(chunks, places, listed)
    output = found


def arrangement(
    grad_output, weight, active_chunks, output, *scalars, repeats, BLOCK_M, BLOCK_N, BLOCK_K
):
    output = output.tile((BLOCK_M, BLOCK_N))
    grad_output = grad_output.tile((BLOCK_M, BLOCK_K)).expand(output.shape)
    chunks = arrange_index(active_chunks, BLOCK_K, repeats)
    chunks = chunks.tile((-1,)).unsqueeze(0).expand(output.shape)
    return grad_output, arrange_source(weight), chunks, output, *scalars


def application(grad_output, weight, active_chunks, output, chunk_size, precision):
    rows, cols = output.offsets(0)[:, None], output.offsets(1)[None, :]
    accumulator = ntl.zeros(output.shape, ntl.float32)
    for k in range(active_chunks.shape[0]):
        places = k * grad_output.shape[1] + ntl.arange(0, grad_output.shape[1])
        inner = active_rows(active_chunks[k], places, weight.source.shape[0], chunk_size)
        left, right = grad_output.source[rows, inner[None, :]], weight.source[inner[:, None], cols]
        accumulator = ntl.dot(left, right, accumulator, input_precision=precision)
    output = accumulator


@autotune(spaces.SPARSE_DX)
def launch(
    grad_output: Tensor,
    weight: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    precision: str,
    **config: int,
) -> None:
    distinct = active_chunks.new_empty(len(active_chunks))
    lists = active_chunks, active_chunks, distinct
    run(distinct_arrangement, distinct_application, *lists, num_warps=4, num_stages=1)
    arguments = grad_output, weight, distinct, output, chunk_size, precision
    run(arrangement, application, *arguments, repeats=chunk_size, **config)
