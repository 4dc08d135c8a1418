import math

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.runtime import Kernel, cdiv, vector_width
from ops.toolkit import autotune

sparse_bwd_dbias = Kernel(__file__, "sparse_bwd_dbias")


@autotune(spaces.SPARSE_DBIAS)
def launch(
    grad_output: Tensor,
    active_chunks: Tensor,
    output: Tensor,
    chunk_size: int,
    LANES: int,
    THREADS: int,
) -> None:
    width = math.gcd(vector_width(grad_output), chunk_size)
    grid = cdiv(len(active_chunks) * chunk_size, LANES * width)
    kernel = sparse_bwd_dbias[output.dtype, active_chunks.dtype, chunk_size, width, LANES, THREADS]
    kernel(grid, THREADS)(grad_output, active_chunks, output)
