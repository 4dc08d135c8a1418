"""Tables for the gathered matmuls and the sparse backward."""

from collections.abc import Callable

import torch

from ops.tilelang.spaces.products import FLOAT32, Config, Sizes, schedule, space, table, tiles
from ops.toolkit import spaces

_SQUARE = tiles((128, 128, 64, 3, 256), (128, 256, 64, 3, 256), (64, 64, 64, 4, 128))


def _by_rows(few: list[Config], many: list[Config]) -> Callable:
    def candidates(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
        return FLOAT32 if dtype == torch.float32 else few if sizes["M"] <= 32 else many

    return candidates


_COLUMNS = tiles((16, 64, 256, 4, 128), (16, 32, 256, 4, 128))
_ROWS = tiles((16, 64, 256, 4, 128), (16, 64, 256, 5, 256), (16, 32, 256, 4, 128))
GATHER_COL = space(spaces.GATHER_COL.sizes, _by_rows(_COLUMNS, _SQUARE))
GATHER_ROW = space(spaces.GATHER_ROW.sizes, _by_rows(_ROWS, _SQUARE))

_ACTIVE_ROWS = tiles((64, 128, 64, 4, 128), (128, 128, 64, 4, 256))
SPARSE_DW = space(spaces.SPARSE_DW.sizes, _by_rows(_ACTIVE_ROWS[:1], _ACTIVE_ROWS))
SPARSE_DX = space(spaces.SPARSE_DX.sizes, _by_rows(_SQUARE[2:], _SQUARE))

_WHOLE_CHUNKS = [schedule(128, 256), schedule(128, 128), schedule(64, 128, kilobytes=96)]
WHOLE_CHUNKS = space(spaces.SPARSE_DX.sizes, lambda sizes, dtype: _WHOLE_CHUNKS)

_COLUMN_SUMS = table("BLOCK_M BLOCK_N THREADS", (2048, 8, 256), (512, 16, 256))
SPARSE_DBIAS = space(spaces.SPARSE_DBIAS.sizes, lambda sizes, dtype: _COLUMN_SUMS)
