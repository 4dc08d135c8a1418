from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel
from ops.toolkit import autotune

sparse_bwd_dw = Kernel(__file__, "sparse_bwd_dw")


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
    left, right = layout(grad_output.T, lines=chunk_size), layout(input.T)
    tile = Tiling(input.itemsize, left, right, precision, **config)
    grid = tile.tiles(len(active_chunks) * chunk_size, output.shape[1])
    kernel = sparse_bwd_dw[input.dtype, active_chunks.dtype, chunk_size, tile]
    kernel(grid, tile.threads, tile.shared)(input, grad_output, active_chunks, output.zero_())
