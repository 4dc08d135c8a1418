import helion.language as hl
import torch

from ops.helion.kernels.gathering import active_rows
from ops.helion.runtime import run
from ops.toolkit import autotune, spaces


def sparse_bwd_dbias_kernel(grad_output, active_chunks, output, chunk_size: hl.constexpr):
    m, n = grad_output.shape
    for places in hl.tile(active_chunks.size(0) * chunk_size):
        cols, inside = active_rows(active_chunks, places, n, chunk_size)
        total = hl.zeros([places], dtype=torch.float32)
        for rows in hl.tile(m):
            total += hl.load(grad_output, [rows, cols], inside[None, :]).float().sum(0)
        hl.store(output, [cols], total, inside)


@autotune(spaces.SPARSE_DBIAS)
def launch(*arguments, **config: int) -> None:
    run(sparse_bwd_dbias_kernel, *arguments, blocks="NM", static=False, **config)
