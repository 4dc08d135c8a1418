"""Gluon's own tables. A warpgroup multiplies 64 rows, so no block of a product has fewer."""

import functools

import torch

from ops.toolkit import Space, spaces

Sizes = dict[str, int]
Config = dict[str, int]


def _table(columns: str, *rows: tuple[int, ...]) -> list[Config]:
    return [dict(zip(columns.split(), row, strict=True)) for row in rows]


_MNK = "BLOCK_M BLOCK_N BLOCK_K STAGES num_warps"
_FLOAT32_PRODUCTS = _table(_MNK, (64, 64, 16, 3, 4))
_THIN_PRODUCTS = _table(_MNK, (64, 64, 64, 4, 4), (64, 32, 128, 5, 4))
_PRODUCTS = _table(_MNK, (128, 256, 64, 4, 8), (128, 128, 64, 3, 8), (64, 64, 64, 4, 4))


def _products(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        return _FLOAT32_PRODUCTS
    if sizes["M"] <= 64:
        return _THIN_PRODUCTS[: 1 + (sizes["N"] * sizes["K"] >= 2**20)]
    return _PRODUCTS if sizes["B"] * sizes["M"] * sizes["N"] >= 2**20 else _PRODUCTS[-1:]


MM = Space(spaces.MM.sizes, _products, {}, smallest_block=64)
ADDMM = Space(spaces.ADDMM.sizes, _products, {}, smallest_block=64)

# BLOCK_M counts pixels and BLOCK_N filters, which are the rows of these products.
_FLOAT32_CONVOLUTIONS = _table(_MNK, (64, 64, 16, 2, 4))
_CONVOLUTIONS = _table(
    _MNK, (32, 64, 128, 2, 8), (32, 128, 128, 2, 16), (16, 256, 64, 2, 16), (128, 64, 32, 2, 8)
)
_CHANNELS_LAST_CONVOLUTIONS = _table(
    _MNK,
    (64, 64, 128, 5, 4),
    (64, 64, 256, 3, 4),
    (32, 64, 128, 4, 4),
    (128, 128, 64, 3, 8),
    (128, 64, 32, 4, 4),
)


def _convolutions(halves: list[Config]) -> Space:
    def candidates(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
        configs = _FLOAT32_CONVOLUTIONS if dtype == torch.float32 else halves
        # With fewer filters, some warps would have no part of the tile.
        return [config for config in configs if config["BLOCK_N"] <= max(sizes["N"], 64)]

    return Space(spaces.CONV2D.sizes, candidates, {}, smallest_block=64)


CONV2D = _convolutions(_CONVOLUTIONS)
CHANNELS_LAST_CONV2D = _convolutions(_CHANNELS_LAST_CONVOLUTIONS)

_COPY = "BLOCK_M BLOCK_N LANES num_warps"


def _copy_sizes(input: torch.Tensor, output: torch.Tensor) -> Sizes:
    return spaces.COPY.sizes(input) | {"STRIDED": 1 + (input.stride(-1) != 1)}


def _copies(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if sizes["N"] <= 8:
        return _table(_COPY, (512, 8, 32, 4))
    if sizes["STRIDED"] == 1:
        return _table(_COPY, (32, 64, 4, 4))
    return _table(_COPY, (32, 64, 8, 4), (64, 32, 16, 4))


COPY = Space(_copy_sizes, _copies, {}, smallest_block=512)


def _waves(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    """The rule's tile, with as many stages as fit beside the panels of the result."""
    rows, cols = sizes["ROWS"], sizes["COLS"]
    stages = min((225 * 1024 - 2 * rows * min(cols, 128)) // (128 * (rows + cols)), 12)
    bands = (8, 16, 4) if sizes["M"] > 1024 else (8,)
    return _table("BLOCK_M BLOCK_N STAGES BAND", *((rows, cols, stages, band) for band in bands))


WAVES = Space(functools.partial(spaces.wave_sizes, strips=False), _waves, {}, smallest_block=256)

_MN = "BLOCK_M BLOCK_N num_warps"


def _attention(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        rows = [(16, 32, 4)]
    elif sizes["D"] > 128:
        rows = [(64, 32, 4), (64, 64, 4), (128, 64, 8)]
    else:
        rows = [(64, 64, 4), (64, 128, 4), (128, 64, 8)]
    return [row | {"BLOCK_D": 256} for row in _table(_MN, *rows[: 2 + (sizes["M"] > 64)])]


ATTENTION = Space(spaces.ATTENTION.sizes, _attention, {}, smallest_block=64)

_PIPELINES = _table(
    "BLOCK_D BLOCK_N GROUPS KEY_STAGES VALUE_STAGES",
    (64, 64, 4, 8, 8),
    (64, 128, 2, 4, 4),
    (128, 128, 2, 2, 3),
    (256, 64, 2, 2, 2),
)


def _pipelines(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    return [config for config in _PIPELINES if config["BLOCK_D"] == max(sizes["D"], 64)]


PIPELINED_ATTENTION = Space(spaces.ATTENTION.sizes, _pipelines, {}, smallest_block=64)
