from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, TensorMap
from ops.cuda.tuned.persistent import PANEL, Schedule, panels, stored, suits
from ops.toolkit import autotune, column_major

MOST_CHUNKS = 512
"""Their starts lie in the spare shared memory."""

sparse_bwd_dx = Kernel(__file__, "sparse_bwd_dx")


def accepts(
    grad_output: Tensor, weight: Tensor, active_chunks: Tensor, output: Tensor, size: int, _: str
) -> bool:
    whole = size % PANEL == 0 and size <= 2**20 and len(active_chunks) <= MOST_CHUNKS
    described = all(TensorMap.describes(stored(matrix)) for matrix in (grad_output, weight, output))
    return whole and output.shape[1] % 8 == 0 and described and suits(grad_output, weight)


@autotune(spaces.ACTIVE_TERMS)
def launch(
    grad_output: Tensor,
    weight: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    _: str,
    **config: int,
) -> None:
    tile = Schedule(column_major(grad_output), not column_major(weight), **config)
    kernel = sparse_bwd_dx[output.dtype, active_chunks.dtype, chunk_size, tile]
    start = kernel(**tile.launch(output, 1, *output.shape))
    start(
        panels(grad_output),
        panels(weight),
        active_chunks,
        panels(output, 16),
        *output.shape,
        len(weight),
    )
