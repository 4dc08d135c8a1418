import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.gathering import active_rows
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces

TAKES = ("repeats",)


def distinct_kernel(chunks, output):
    for places in hl.tile(chunks.size(0)):
        found = chunks[places]
        for others in hl.tile(places.end):
            earlier = others.index[None, :] < places.index[:, None]
            same = (chunks[others][None, :] == found[:, None]) & earlier
            found = torch.where(same.int().sum(1) > 0, -1, found)
        output[places] = found


def without_repeats(chunks: Tensor) -> Tensor:
    """A repeat becomes -1."""
    if len(chunks) == 1:
        return chunks
    distinct = chunks.new_empty(len(chunks))
    run(distinct_kernel, chunks, distinct, blocks="NN", BLOCK_N=32, static=False)
    return distinct


def sparse_bwd_dx_kernel(grad_output, weight, active_chunks, output, chunk_size: hl.constexpr):
    for rows, cols in hl.tile(output.shape):
        accumulator = hl.zeros([rows, cols], dtype=torch.float32)
        for places in hl.tile(active_chunks.size(0) * chunk_size):
            inner, inside = active_rows(active_chunks, places, weight.size(0), chunk_size)
            left = hl.load(grad_output, [rows, inner], inside[None, :])
            right = hl.load(weight, [inner, cols], inside[:, None])
            accumulator = hl.dot(left, right, accumulator)
        output[rows, cols] = accumulator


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
    arguments = grad_output, weight, without_repeats(active_chunks), output, chunk_size
    run(sparse_bwd_dx_kernel, *arguments, blocks="MNK", precision=precision, static=False, **config)
