from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel, cdiv
from ops.toolkit import autotune

TAKES = ("repeats",)

distinct = Kernel(__file__, "distinct")
sparse_bwd_dx = Kernel(__file__, "sparse_bwd_dx")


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
    chunks = active_chunks.new_empty(len(active_chunks))
    distinct[chunks.dtype](cdiv(len(chunks), 32), 32)(active_chunks, chunks)
    left, right = layout(grad_output, terms=chunk_size), layout(weight.T, terms=chunk_size)
    tile = Tiling(output.itemsize, left, right, precision, **config)
    kernel = sparse_bwd_dx[output.dtype, chunks.dtype, chunk_size, tile]
    kernel(tile.tiles(*output.shape), tile.threads, tile.shared)(
        grad_output, weight, chunks, output
    )
