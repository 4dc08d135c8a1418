"""The host's side of thin.cuh, and its dense product."""

from typing import Any

from torch import Tensor

from ops.cuda import spaces
from ops.cuda.kernels.product import Tiling, layout
from ops.cuda.runtime import Kernel, cdiv
from ops.toolkit import autotune, capability, multiprocessors

thin = Kernel(__file__, "thin")


def accepts(input: Tensor) -> bool:
    suited = input.itemsize == 2 and len(input) <= spaces.THIN_ROWS and input.shape[1] < 2**32
    return suited and capability(input.device) == (9, 0)


def split(tile: Tiling, output: Tensor, k: int, blocks: int) -> dict[str, Any]:
    """A launch with up to `blocks` for each multiprocessor."""
    tiles = tile.count(*output.shape)
    parts = min(blocks * multiprocessors(output.device) // tiles, cdiv(k, 2 * tile.BLOCK_K), 8) or 1
    return {
        "grid": (tiles, parts),
        "block": tile.threads,
        "shared": tile.shared,
        "cluster": (1, parts),
    }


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
    start = thin[input.dtype, tile, BLOCKS](**split(tile, output, len(mat2), BLOCKS))
    start(input, mat2, output, addend, beta, alpha)
