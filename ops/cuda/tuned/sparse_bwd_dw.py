from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, TensorMap
from ops.cuda.tuned.persistent import PANEL, Schedule, panels, stored, suits
from ops.toolkit import autotune, column_major, multiprocessors

sparse_bwd_dw = Kernel(__file__, "sparse_bwd_dw")


def accepts(
    input: Tensor, grad_output: Tensor, active_chunks: Tensor, output: Tensor, size: int, _: str
) -> bool:
    whole = size % PANEL == 0 and len(active_chunks) * size < 2**30 and output.shape[1] % 8 == 0
    described = all(TensorMap.describes(stored(matrix)) for matrix in (input, grad_output, output))
    return whole and described and suits(input, grad_output)


@autotune(spaces.ACTIVE_PANELS)
def launch(
    input: Tensor,
    grad_output: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    _: str,
    **config: int,
) -> None:
    tile = Schedule(not column_major(grad_output), not column_major(input), **config)
    how = tile.launch(output, 1, len(active_chunks) * chunk_size, output.shape[1])
    # A block that has no tile still writes zeros.
    how["grid"] = multiprocessors(output.device) // how["cluster"] * how["cluster"]
    start = sparse_bwd_dw[input.dtype, active_chunks.dtype, chunk_size, tile](**how)
    start(panels(input), panels(grad_output), active_chunks, panels(output, 16), output, len(input))
