"""Tables for `scaled_dot_product_attention`."""

import functools

import torch

from ops.tilelang.spaces.products import Config, Sizes, space, table
from ops.toolkit import spaces

_tiles = functools.partial(table, "BLOCK_M BLOCK_N STAGES THREADS")
# A warp takes whole rows, so that a softmax needs no other.
_FLOAT32 = _tiles((64, 32, 1, 128), (32, 16, 1, 64))
_WIDE = _tiles((128, 64, 2, 256), (64, 32, 2, 128))
_NARROW = _tiles((128, 128, 2, 256), (128, 64, 2, 256), (64, 64, 2, 128))


def _attention(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        return _FLOAT32
    configs = _WIDE if sizes["D"] > 128 else _NARROW
    return configs[-1:] if sizes["M"] <= 64 else configs


ATTENTION = space(spaces.ATTENTION.sizes, _attention)

_schedules = functools.partial(table, "BLOCK_M BLOCK_N STAGES QUERY_STAGES")
_PIPELINES = {
    64: _schedules((256, 64, 4, 2), (128, 128, 4, 2), (64, 128, 2, 2)),
    128: _schedules((128, 128, 2, 2), (192, 64, 2, 2), (64, 64, 2, 1)),
    256: _schedules((128, 64, 2, 1), (64, 16, 2, 1)),
}
PIPELINED = space(spaces.ATTENTION.sizes, lambda sizes, dtype: _PIPELINES[max(sizes["D"], 64)])
