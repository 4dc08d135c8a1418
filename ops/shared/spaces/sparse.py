"""Tables for the gathered matmuls and the sparse backward."""

from typing import Any

import torch
from torch import Tensor

from ops.shared.spaces.notation import MN, MNK, table
from ops.shared.spaces.products import FLOAT32_PRODUCTS, INTERPRETED_PRODUCT, product_tiles
from ops.shared.tuning import Sizes, Space
from ops.shared.tuning.cache import Config
from ops.shared.views.layout import fits_int32


def _gather_sizes(input: Tensor, weight: Tensor, index: Tensor, *rest: Any) -> Sizes:
    # Triton compiles one kernel for multiples of 16 and one for other counts, so they part buckets.
    output, ragged = rest[1], len(index) % 16 > 0
    return {"M": len(input), "N": output.shape[1], "K": input.shape[1], "RAGGED": 1 + ragged}


def _gathers(thin: list[Config]) -> Space:
    def candidates(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
        return thin if sizes["M"] <= 32 and dtype != torch.float32 else product_tiles(sizes, dtype)

    return Space(_gather_sizes, candidates, INTERPRETED_PRODUCT)


GATHER_COL = _gathers(
    table(
        MNK,
        (32, 32, 256, 4, 4),
        (32, 32, 512, 4, 4),
        (32, 64, 256, 4, 4),
        (32, 64, 128, 4, 5),
        (32, 32, 256, 4, 6),
        (32, 16, 512, 2, 4),
        (32, 128, 128, 4, 4),
        (32, 32, 128, 2, 5),
    )
)
# The indices are loaded inside the loop, and take half of its stages.
GATHER_ROW = _gathers(
    table(
        MNK,
        (32, 64, 256, 4, 5),
        (32, 64, 256, 8, 7),
        (32, 64, 128, 4, 7),
        (32, 64, 128, 8, 9),
        (32, 32, 256, 4, 5),
        (32, 32, 256, 4, 7),
        (32, 64, 256, 8, 5),
        (32, 32, 128, 4, 7),
    )
)


def _dw_sizes(
    input: Tensor, grad_output: Tensor, chunks: Tensor, output: Tensor, chunk_size: int, *_: object
) -> Sizes:
    return {"M": len(chunks) * chunk_size, "N": input.shape[1], "K": len(input)}


def _dx_sizes(
    grad_output: Tensor, weight: Tensor, chunks: Tensor, output: Tensor, chunk_size: int, *_: object
) -> Sizes:
    return {"M": len(output), "N": output.shape[1], "K": len(chunks) * chunk_size}


_ACTIVE_ROWS = table(
    MNK,
    (128, 128, 64, 8, 4),
    (128, 128, 64, 4, 3),
    (256, 128, 64, 8, 4),
    (64, 256, 64, 4, 4),
    (64, 256, 32, 4, 5),
    (64, 128, 64, 4, 4),
    (128, 128, 32, 8, 6),
    (256, 64, 32, 8, 5),
)
SPARSE_DW = Space(
    _dw_sizes,
    lambda sizes, dtype: FLOAT32_PRODUCTS if dtype == torch.float32 else _ACTIVE_ROWS,
    INTERPRETED_PRODUCT,
)
SPARSE_DX = Space(_dx_sizes, product_tiles, INTERPRETED_PRODUCT)


def has_whole_blocks(weight: Tensor, chunks: Tensor, output: Tensor, chunk_size: int) -> bool:
    """Whether blocks of the sum lie within chunks, of which a program can hold the list."""
    suited = output.itemsize == 2 and min(output.shape) >= 64 and len(chunks) <= 256
    narrow = fits_int32(weight, output) and len(weight) * chunk_size < 2**30
    return suited and narrow and chunk_size % 16 == 0


_WHOLE_CHUNKS = table(MNK, (128, 256, 64, 8, 4), (128, 128, 32, 4, 4), (128, 128, 64, 4, 3))
WHOLE_CHUNKS = Space(_dx_sizes, lambda sizes, dtype: _WHOLE_CHUNKS, INTERPRETED_PRODUCT)

_COLUMN_SUMS = table(MN, (1024, 16, 8, 1), (2048, 8, 8, 1), (512, 16, 4, 1), (256, 64, 8, 1))
SPARSE_DBIAS = Space(
    lambda grad_output, chunks, output, size: {"M": len(grad_output), "N": len(chunks) * size},
    lambda sizes, dtype: _COLUMN_SUMS,
    table(MN, (512, 512, 4, 1))[0],
)
