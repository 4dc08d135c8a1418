from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel, cdiv
from ops.toolkit import autotune, capability, multiprocessors

thin = Kernel(__file__, "thin")


def accepts(input: Tensor) -> bool:
    suited = input.itemsize == 2 and len(input) <= spaces.THIN_ROWS and input.shape[1] < 2**32
    return suited and capability(input.device) == (9, 0)


@autotune(spaces.THIN)
def multiply(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    BLOCKS: int,
    **config: int,
) -> None:
    tile = Tiling(input.itemsize, layout(input), layout(mat2.T), "ieee", **config)
    tiles, room = tile.tiles(*output.shape), BLOCKS * multiprocessors(output.device)
    parts = min(room // tiles, cdiv(len(mat2), 2 * tile.BLOCK_K), 8) or 1
    start = thin[input.dtype, tile]((tiles, parts), tile.threads, tile.shared, cluster=(1, parts))
    start(input, mat2, output, addend, beta, alpha)
