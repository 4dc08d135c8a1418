import helion.language as hl
import torch
from torch import Tensor

from ops.helion.kernels.gathering import active_rows
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def sparse_bwd_dw_kernel(input, grad_output, active_chunks, output, chunk_size: hl.constexpr):
    m, n = output.shape
    for places, cols in hl.tile([active_chunks.size(0) * chunk_size, n]):
        rows, inside = active_rows(active_chunks, places, m, chunk_size)
        accumulator = hl.zeros([places, cols], dtype=torch.float32)
        for inner in hl.tile(input.size(0)):
            left = hl.load(grad_output, [inner, rows], inside[None, :]).T
            accumulator = hl.dot(left, input[inner, cols], accumulator)
        hl.store(output, [rows, cols], accumulator, inside[:, None])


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
    arguments = input, grad_output, active_chunks, output.zero_(), chunk_size
    run(sparse_bwd_dw_kernel, *arguments, blocks="MNK", precision=precision, static=False, **config)
