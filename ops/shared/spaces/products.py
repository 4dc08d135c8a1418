"""Tables for the dense products, and the calls that each serves."""

import math

import torch
from torch import Tensor

from ops.shared import waves
from ops.shared.machine.hardware import multiprocessors
from ops.shared.spaces.notation import MNK, table
from ops.shared.tuning import Sizes, Space
from ops.shared.tuning.cache import Config
from ops.shared.views.layout import fits_int32

# Without tensor cores a product unrolls into scalar code, so large tiles spill.
FLOAT32_PRODUCTS = table(MNK, (64, 64, 32, 4, 3), (128, 64, 16, 4, 3), (32, 32, 32, 4, 3))
_THIN_PRODUCTS = table(
    MNK, (64, 32, 128, 4, 5), (64, 64, 128, 4, 4), (64, 16, 256, 4, 4), (64, 64, 64, 4, 3)
)
_LARGE_PRODUCTS = table(
    MNK,
    (128, 256, 64, 8, 3),
    (128, 256, 64, 8, 4),
    (128, 128, 64, 8, 4),
    (128, 128, 64, 4, 3),
    (128, 64, 64, 4, 4),
    (64, 64, 64, 4, 3),
    (256, 128, 64, 8, 3),
    (64, 128, 64, 4, 4),
    (128, 128, 32, 4, 4),
)


def _product_sizes(left: Tensor, right: Tensor, *_: object) -> Sizes:
    *batch, m, k = left.shape
    return {"B": math.prod(batch), "M": m, "N": right.shape[-1], "K": k}


def product_tiles(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        return FLOAT32_PRODUCTS
    return _THIN_PRODUCTS if sizes["M"] <= 64 else _LARGE_PRODUCTS


INTERPRETED_PRODUCT = table(MNK, (128, 2048, 256, 4, 1))[0]
MM = Space(_product_sizes, product_tiles, INTERPRETED_PRODUCT)
ADDMM = Space(lambda input, *rest: _product_sizes(*rest), product_tiles, INTERPRETED_PRODUCT)

_GROUPED = table(
    f"{MNK} GROUP",
    (128, 256, 64, 8, 8, 3),
    (128, 256, 64, 4, 8, 3),
    (128, 128, 64, 8, 4, 5),
    (128, 128, 64, 8, 8, 4),
    (128, 64, 64, 8, 4, 4),
    (64, 64, 64, 8, 4, 4),
)
_DEEPER = _GROUPED[0] | {"num_stages": 4}  # It leaves no shared memory for an addend.


def _grouped_sizes(
    input: Tensor, mat2: Tensor, output: Tensor, addend: Tensor | None = None, *_: object
) -> Sizes:
    return _product_sizes(input, mat2) | {"ADDEND": 1 + (addend is not None)}


GROUPED = Space(
    _grouped_sizes,
    lambda sizes, dtype: _GROUPED if sizes["ADDEND"] > 1 else [*_GROUPED, _DEEPER],
    INTERPRETED_PRODUCT | {"GROUP": 8},
)


def is_wide_product(output: Tensor) -> bool:
    """Whether it has rows and columns enough for the tiles of `WAVES`."""
    return output.shape[-2] > 64 and output.shape[-1] >= 128


def wave_sizes(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None = None,
    *_: object,
    strips: bool = True,
) -> Sizes:
    sizes = _product_sizes(input, mat2)
    has_matrix = addend is not None and not is_bias(addend)
    device = multiprocessors(input.device)
    rows, cols, strip = waves.best_tile(*sizes.values(), device, strips and not has_matrix)
    return sizes | {"ROWS": rows, "COLS": cols, "STRIP": strip or 1, "ADDEND": 1 + has_matrix}


def is_bias(addend: Tensor) -> bool:
    return addend.stride(0) == 0


def _waves(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    """The rule's tile with as many stages as an H100 holds, and then some for smaller GPUs."""
    rows, cols, strip = sizes["ROWS"], sizes["COLS"], sizes["STRIP"] & ~1
    inner = 128 if rows + cols + strip <= 192 else 64
    storing = 2 * rows * (strip or cols // 2) * sizes["ADDEND"]
    deepest = min((225 * 1024 - storing) // (2 * inner * (rows + cols + strip)), 6)
    return table(
        f"{MNK} STRIP GROUP",
        (rows, cols, inner, strip, 8, rows // 16, deepest),
        (rows, cols, inner, strip, 4, rows // 16, deepest),
        (rows, cols, inner, strip, 8, rows // 16, 3),
        (128, 128, 64, 0, 8, 4, 3),
        (64, 64, 64, 0, 8, 4, 4),
    )


WAVES = Space(wave_sizes, _waves, GROUPED.interpreted | {"STRIP": 0})


def is_vector_product(input: Tensor, mat2: Tensor) -> bool:
    """So few rows need no tensor cores, if each column's weights are adjacent."""
    suited = input.itemsize == 2 and mat2.stride(0) == 1 and fits_int32(input)
    return suited and len(input) <= 2 and len(mat2) >= 1024 and mat2.shape[1] > 1


def _vectors(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    """One each, as measured in a decoding step. The tuner's lone calls rank them otherwise."""
    short = sizes["M"] == 1 and sizes["K"] <= 8192
    return table(MNK, (2, 2, 1024, 4, 1) if short else (2, 4, 2048, 8, 4))


VECTOR = Space(_product_sizes, _vectors, table(MNK, (2, 256, 512, 4, 1))[0], smallest_block=1)

THIN_ROWS = 128
_THINNEST = table(
    f"{MNK} SPLIT_K",
    (32, 64, 128, 1, 4, 6),
    (32, 64, 256, 1, 4, 4),
    (32, 64, 128, 1, 4, 4),
    (32, 64, 128, 1, 4, 8),
    (32, 64, 128, 4, 4, 4),
    (32, 64, 128, 8, 4, 4),
)
_THIN = table(
    f"{MNK} SPLIT_K",
    (128, 64, 128, 1, 4, 4),
    (128, 64, 64, 1, 4, 8),
    (128, 128, 64, 1, 8, 6),
    (128, 64, 64, 2, 4, 8),
    (128, 64, 64, 4, 4, 4),
    (128, 64, 128, 2, 4, 4),
    (128, 64, 64, 1, 4, 4),  # For 99 KB of shared memory.
)


def _thin_sizes(input: Tensor, mat2: Tensor, *_: object) -> Sizes:
    # Up to 16 rows run the very same kernel.
    return {"M": max(len(input), 16), "N": mat2.shape[1], "K": len(mat2)}


def _thin(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    configs = _THINNEST if sizes["M"] <= 32 else _THIN
    return [config for config in configs if config["SPLIT_K"] == 1 or sizes["N"] <= 4096]


THIN = Space(_thin_sizes, _thin, INTERPRETED_PRODUCT | {"SPLIT_K": 1})
