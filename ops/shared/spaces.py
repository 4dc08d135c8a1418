"""The tuning tables. Every DSL searches the same ones."""

import math
from typing import Any

import torch
from torch import Tensor

from ops.shared import waves
from ops.shared.contract.arguments import MAX_HEAD_SIZE
from ops.shared.machine.hardware import multiprocessors
from ops.shared.operators.grouped_gemm import count_rows
from ops.shared.tuning import Sizes, Space
from ops.shared.tuning.cache import Config
from ops.shared.views.layout import fits_int32

_MN = "BLOCK_M BLOCK_N"
_MNK = "BLOCK_M BLOCK_N BLOCK_K"


def _table(columns: str, *rows: tuple[int, ...]) -> list[Config]:
    """Configurations from rows of block sizes, each followed by its warps and its stages."""
    names = [*columns.split(), "num_warps", "num_stages"]
    return [dict(zip(names, row, strict=True)) for row in rows]


def _elementwise(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    blocks = (1024, 4), (2048, 4), (4096, 8), (512, 4)
    return _table("BLOCK_N", *((block, warps, 1) for block, warps in blocks))


ELEMENTWISE = Space(
    sizes=lambda input, *_: {"N": input.numel()},
    candidates=_elementwise,
    interpreted=_table("BLOCK_N", (2**18, 4, 1))[0],
)

# A thread with few outputs keeps a warp's strided loads within few cache lines.
_POOLS = _table("BLOCK_N", (512, 4, 1), (256, 4, 1), (512, 8, 1), (128, 4, 1), (1024, 8, 1))
POOLING = Space(ELEMENTWISE.sizes, lambda sizes, dtype: _POOLS, ELEMENTWISE.interpreted)
MOST_UNROLLED_TAPS = 25


def _row_sizes(input: Tensor, *_: object) -> Sizes:
    return {"M": math.prod(input.shape[:-1]), "N": input.shape[-1]}


def _row_tiles(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    tiles = (4096, 8), (4096, 4), (2048, 4), (8192, 8), (1024, 4), (16384, 16)
    return _table(_MN, *((_rows_in(tile, sizes), tile, warps, 1) for tile, warps in tiles))


def _rows_in(tile: int, sizes: Sizes) -> int:
    return max(tile // max(sizes["N"], Space.smallest_block), 1)


def _whole_rows(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    return [config | {"BLOCK_N": LONGEST_WHOLE_ROW} for config in _row_tiles(sizes, dtype)]


LONGEST_WHOLE_ROW = 16384
ROWS = Space(_row_sizes, _row_tiles, interpreted=_table(_MN, (256, 2048, 4, 1))[0])
WHOLE_ROWS = Space(_row_sizes, _whole_rows, _table(_MN, (64, LONGEST_WHOLE_ROW, 4, 1))[0])
# Four powers of a tile must stay within Triton's largest block.
POWERS = Space(_row_sizes, _row_tiles, ROWS.interpreted | {"BLOCK_M": 64})
WHOLE_POWERS = Space(_row_sizes, _whole_rows, WHOLE_ROWS.interpreted | {"BLOCK_M": 16})


def has_few_long_rows(input: Tensor) -> bool:
    """Too long for one block, and too few for a program each to fill the GPU."""
    return input.ndim == 2 and len(input) <= 256 and LONGEST_WHOLE_ROW < input.shape[1] <= 2**22


_ROW_PARTS = _table("BLOCK_N", (4096, 8, 1), (2048, 4, 1))
SHARED_ROWS = Space(_row_sizes, lambda sizes, dtype: _ROW_PARTS, _ROW_PARTS[0])


def _bands(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    """A program takes `STEPS` tiles of rows, so that there are few programs' sums to add up."""
    configs = []
    for tile, per_thread, programs, stages in _BANDS:
        rows = _rows_in(tile, sizes)
        warps = min(max(tile, sizes["N"]) // (32 * per_thread), 32)
        steps = max(sizes["M"] // (rows * programs), 1)
        configs += _table(f"{_MN} STEPS", (rows, LONGEST_WHOLE_ROW, steps, warps, stages))
    return configs


# The elements of a tile and of a thread, the number of programs, and the stages.
_BANDS = (
    (4096, 16, 256, 3),
    (8192, 16, 128, 3),
    (4096, 16, 256, 1),
    (4096, 32, 256, 3),
    (2048, 16, 512, 1),
    (4096, 8, 128, 4),
    (2048, 16, 512, 3),
    (8192, 32, 128, 4),
)
BANDS = Space(_row_sizes, _bands, _table(f"{_MN} STEPS", (32, LONGEST_WHOLE_ROW, 4, 4, 1))[0])
_TALL_TILES = _table(_MN, (4, 2048, 8, 1), (4, 4096, 16, 1), (8, 2048, 8, 1), (4, 1024, 4, 1))
TALL_ROWS = Space(_row_sizes, lambda sizes, dtype: _TALL_TILES, ROWS.interpreted)


def _sums(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if sizes["STRIDED"] > 1 and 1 < sizes["N"] <= 16:  # Each thread holds whole sums.
        tiles = [(1024, 16, 4, 1), (2048, 16, 8, 1), (512, 16, 2, 1), (128, 16, 4, 1)]
    elif sizes["STRIDED"] > 1:
        tiles = [(32, 256, 8, 1), (16, 512, 8, 1), (32, 128, 4, 1), (32, 1024, 16, 1)]
        tiles += [(32, 128, 4, 8), (64, 64, 4, 4)] * (sizes["N"] >= 256)
    else:
        tiles = [(1, 8192, 16, 1), (1, 4096, 8, 1), (1, 1024, 4, 1), (1, 16384, 32, 1)]
    return _table(_MN, *((max(m, 2048 // sizes["N"]), *rest) for m, *rest in tiles))


SUMS = Space(
    lambda input, *_: _row_sizes(input) | {"STRIDED": 1 + (input.stride(-1) != 1)},
    _sums,
    _table(_MN, (4096, 256, 4, 1))[0],
    smallest_block=1,
)
_WHOLE_HEADS = {"BLOCK_G": 2**20, "BLOCK_D": MAX_HEAD_SIZE // 2}
_CACHE_WRITES = _table("BLOCK_M", (1, 1, 1), (4, 2, 1), (4, 4, 1), (8, 4, 1), (16, 4, 1))
CACHE_WRITE = Space(
    lambda query, *_: {"M": query.shape[:3].numel(), "G": query.shape[3], "D": query.shape[4]},
    lambda sizes, dtype: [config | _WHOLE_HEADS for config in _CACHE_WRITES],
    _table("BLOCK_M", (64, 4, 1))[0] | _WHOLE_HEADS,
    smallest_block=1,
)
ROTARY = Space(
    lambda input, sin, *_: _row_sizes(sin), _row_tiles, _table(_MN, (2048, 128, 4, 1))[0]
)

# Without tensor cores a product unrolls into scalar code, so large tiles spill.
_FLOAT32_PRODUCTS = _table(_MNK, (64, 64, 32, 4, 3), (128, 64, 16, 4, 3), (32, 32, 32, 4, 3))
_THIN_PRODUCTS = _table(
    _MNK, (64, 32, 128, 4, 5), (64, 64, 128, 4, 4), (64, 16, 256, 4, 4), (64, 64, 64, 4, 3)
)
_LARGE_PRODUCTS = _table(
    _MNK,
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


def _products(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        return _FLOAT32_PRODUCTS
    return _THIN_PRODUCTS if sizes["M"] <= 64 else _LARGE_PRODUCTS


_INTERPRETED_PRODUCT = _table(_MNK, (128, 2048, 256, 4, 1))[0]
MM = Space(_product_sizes, _products, _INTERPRETED_PRODUCT)
ADDMM = Space(lambda input, *rest: _product_sizes(*rest), _products, _INTERPRETED_PRODUCT)

_GROUPED = _table(
    f"{_MNK} GROUP",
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
    _INTERPRETED_PRODUCT | {"GROUP": 8},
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
    return _table(
        f"{_MNK} STRIP GROUP",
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
    return _table(_MNK, (2, 2, 1024, 4, 1) if short else (2, 4, 1024, 4, 3))


VECTOR = Space(_product_sizes, _vectors, _table(_MNK, (2, 256, 512, 4, 1))[0], smallest_block=1)

THIN_ROWS = 128
_THINNEST = _table(
    f"{_MNK} SPLIT_K",
    (32, 64, 128, 1, 4, 6),
    (32, 64, 256, 1, 4, 4),
    (32, 64, 128, 1, 4, 4),
    (32, 64, 128, 1, 4, 8),
    (32, 64, 128, 4, 4, 4),
    (32, 64, 128, 8, 4, 4),
)
_THIN = _table(
    f"{_MNK} SPLIT_K",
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


THIN = Space(_thin_sizes, _thin, _INTERPRETED_PRODUCT | {"SPLIT_K": 1})


def _convolution_sizes(
    input: Tensor, weight: Tensor, bias: Tensor | None, output: Tensor, *_: object
) -> Sizes:
    filters = weight.shape[0]
    return {"M": output.numel() // filters, "N": filters, "K": weight.numel() // filters}


_CONVOLUTIONS = _table(
    _MNK,
    (32, 128, 64, 8, 3),
    (32, 128, 128, 16, 2),
    (16, 256, 64, 8, 3),
    (16, 256, 128, 16, 2),
    (16, 128, 128, 8, 2),
    (64, 64, 128, 16, 2),
    (64, 256, 32, 8, 3),
)
CONV2D = Space(
    _convolution_sizes,
    lambda sizes, dtype: _FLOAT32_PRODUCTS if dtype == torch.float32 else _CONVOLUTIONS,
    _INTERPRETED_PRODUCT,
)

_CHANNELS_LAST_CONVOLUTIONS = _table(
    _MNK,
    (64, 64, 128, 4, 4),
    (64, 64, 256, 4, 3),
    (64, 32, 128, 4, 4),
    (64, 64, 64, 4, 4),
    (128, 128, 64, 8, 3),
    (128, 256, 64, 8, 3),
    (128, 64, 32, 4, 4),
)
CHANNELS_LAST_CONV2D = Space(
    _convolution_sizes, lambda sizes, dtype: _CHANNELS_LAST_CONVOLUTIONS, _INTERPRETED_PRODUCT
)

_COPIES = _table(_MN, (16, 128, 4, 1), (32, 64, 4, 1), (4, 512, 4, 1), (8, 512, 8, 1))
COPY = Space(_row_sizes, lambda sizes, dtype: _COPIES, _table(_MN, (512, 512, 4, 1))[0])

_FLOAT32_ATTENTION = _table(_MN, (32, 32, 4, 2), (16, 16, 4, 1))
_DECODE_ATTENTION = _table(_MN, (16, 64, 4, 3), (16, 128, 8, 2), (16, 64, 4, 4), (16, 32, 4, 2))
_WIDE_ATTENTION = _table(_MN, (128, 64, 8, 2), (64, 32, 4, 2), (32, 32, 4, 1))
_ATTENTION = _table(
    _MN,
    (128, 64, 8, 3),
    (128, 64, 4, 3),
    (64, 64, 4, 3),
    (64, 128, 4, 2),
    (128, 128, 8, 3),
    (128, 64, 4, 2),
    (64, 32, 4, 2),
)


def _attention_sizes(query: Tensor, key: Tensor, value: Tensor, *_: object) -> Sizes:
    # The number of keys is left out: it grows at every step of decoding, which must not retune.
    batch, heads, length, group, head_size = query.shape
    return {"B": batch * heads, "M": length * group, "D": max(head_size, value.shape[-1])}


def _attention(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    if dtype == torch.float32:
        configs = _FLOAT32_ATTENTION
    elif sizes["M"] <= 16:
        configs = _DECODE_ATTENTION
    else:
        configs = _WIDE_ATTENTION if sizes["D"] > 128 else _ATTENTION
    return [config | _WHOLE_HEAD for config in configs]


_WHOLE_HEAD = {"BLOCK_D": MAX_HEAD_SIZE}
ATTENTION = Space(_attention_sizes, _attention, _table(_MN, (256, 128, 4, 1))[0] | _WHOLE_HEAD)


def _attention_backward(
    held: str, narrow: list[Config], middle: list[Config], wide: list[Config]
) -> Space:
    """A program holds a tile of the queries, M, or of the keys, N, and walks along the others."""

    def sizes(query: Tensor, key: Tensor, value: Tensor, *_: object) -> Sizes:
        of_queries = _attention_sizes(query, key, value)
        length = of_queries.pop("M") if held == "M" else key.shape[2]
        return {"B": of_queries["B"], held: length, "D": of_queries["D"]}

    def candidates(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
        configs = narrow if sizes["D"] <= 64 else middle if sizes["D"] <= 128 else wide
        configs = _FLOAT32_ATTENTION if dtype == torch.float32 else configs
        return [config | _WHOLE_HEAD for config in configs]

    return Space(sizes, candidates, ATTENTION.interpreted)


GRAD_QUERY = _attention_backward(
    "M",
    _table(
        _MN,
        (64, 64, 4, 3),
        (128, 64, 8, 3),
        (64, 128, 4, 2),
        (128, 128, 8, 3),
        (64, 64, 4, 2),
        (128, 64, 4, 3),
    ),
    _table(_MN, (128, 64, 8, 3), (64, 64, 4, 2), (64, 32, 4, 3)),
    _table(_MN, (64, 64, 4, 2), (128, 32, 8, 2), (64, 32, 4, 2), (32, 32, 4, 1)),
)
GRAD_KEYS = _attention_backward(
    "N",
    _table(
        _MN,
        (64, 64, 4, 3),
        (64, 128, 8, 3),
        (32, 64, 4, 3),
        (32, 128, 4, 3),
        (64, 64, 4, 2),
        (128, 64, 4, 2),
    ),
    _table(_MN, (64, 128, 8, 3), (32, 64, 4, 3), (32, 128, 8, 3), (64, 64, 4, 2)),
    _table(_MN, (64, 64, 8, 2), (32, 64, 8, 2), (32, 32, 4, 1)),
)


def context_parts(query: Tensor, key_cache: Tensor) -> int:
    """How many programs share a head's keys.

    It is a rule, and no matter for the tuner, which would meet the cache while it is nearly empty.
    """
    batch, heads, length, group, _ = query.shape
    programs = batch * heads * math.ceil(length * group / 16)
    parts = min(multiprocessors(query.device) // programs, key_cache.shape[2] // 128, 32)
    return 1 << max(parts.bit_length() - 1, 0)


def _gather_sizes(input: Tensor, weight: Tensor, index: Tensor, *rest: Any) -> Sizes:
    # Triton compiles one kernel for multiples of 16 and one for other counts, so they part buckets.
    output, ragged = rest[1], len(index) % 16 > 0
    return {"M": len(input), "N": output.shape[1], "K": input.shape[1], "RAGGED": 1 + ragged}


def _gathers(thin: list[Config]) -> Space:
    def candidates(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
        return thin if sizes["M"] <= 32 and dtype != torch.float32 else _products(sizes, dtype)

    return Space(_gather_sizes, candidates, _INTERPRETED_PRODUCT)


GATHER_COL = _gathers(
    _table(
        _MNK,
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
    _table(
        _MNK,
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


_ACTIVE_ROWS = _table(
    _MNK,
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
    lambda sizes, dtype: _FLOAT32_PRODUCTS if dtype == torch.float32 else _ACTIVE_ROWS,
    _INTERPRETED_PRODUCT,
)
SPARSE_DX = Space(_dx_sizes, _products, _INTERPRETED_PRODUCT)


def has_whole_blocks(weight: Tensor, chunks: Tensor, output: Tensor, chunk_size: int) -> bool:
    """Whether blocks of the sum lie within chunks, of which a program can hold the list."""
    suited = output.itemsize == 2 and min(output.shape) >= 64 and len(chunks) <= 256
    narrow = fits_int32(weight, output) and len(weight) * chunk_size < 2**30
    return suited and narrow and chunk_size % 16 == 0


_WHOLE_CHUNKS = _table(_MNK, (128, 256, 64, 8, 4), (128, 128, 32, 4, 4), (128, 128, 64, 4, 3))
WHOLE_CHUNKS = Space(_dx_sizes, lambda sizes, dtype: _WHOLE_CHUNKS, _INTERPRETED_PRODUCT)

_COLUMN_SUMS = _table(_MN, (1024, 16, 8, 1), (2048, 8, 8, 1), (512, 16, 4, 1), (256, 64, 8, 1))
SPARSE_DBIAS = Space(
    lambda grad_output, chunks, output, size: {"M": len(grad_output), "N": len(chunks) * size},
    lambda sizes, dtype: _COLUMN_SUMS,
    _table(_MN, (512, 512, 4, 1))[0],
)

_ALL_EXPERTS = {"BLOCK_E": 2**20}


def _expert_sizes(
    input: Tensor, weight: Tensor, group_sizes: Tensor, gather_indices: Tensor | None, *_: object
) -> Sizes:
    # The groups' sizes are on the device. Twice their mean holds most of them in one tile.
    rows, (experts, k, n) = count_rows(input, gather_indices), weight.shape
    return {"E": experts, "M": max(min(2 * rows // experts, rows), 32), "N": n, "K": k}


_SMALL_GROUPS = _table(
    _MNK,
    (64, 128, 128, 4, 3),
    (64, 64, 128, 4, 4),
    (64, 128, 64, 4, 3),
    (64, 64, 256, 4, 3),
    (64, 128, 128, 4, 2),
    (64, 128, 128, 8, 4),
)
_LARGE_GROUPS = _table(
    _MNK,
    (128, 128, 64, 4, 3),
    (64, 128, 128, 4, 2),
    (64, 128, 64, 4, 3),
    (128, 256, 64, 8, 4),
    (128, 128, 128, 8, 3),
    (64, 256, 64, 8, 5),
)


def _experts(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    configs = _SMALL_GROUPS if sizes["M"] <= 64 else _LARGE_GROUPS
    return [c | _ALL_EXPERTS for c in (_FLOAT32_PRODUCTS if dtype == torch.float32 else configs)]


EXPERTS = Space(_expert_sizes, _experts, _INTERPRETED_PRODUCT | _ALL_EXPERTS)


def _grad_expert_sizes(
    input: Tensor,
    grad_output: Tensor,
    group_sizes: Tensor,
    gather_indices: Tensor | None,
    *_: object,
) -> Sizes:
    rows, experts = count_rows(input, gather_indices), len(group_sizes)
    mean = max(rows // experts, 16)
    return {"E": experts, "M": mean, "N": grad_output.shape[1], "K": input.shape[1]}


# The sum runs over M, a group's rows. A short one needs several programs on each multiprocessor.
_FLOAT32_GRAD_EXPERTS = _table(_MNK, (32, 64, 64, 4, 3), (32, 32, 32, 4, 3))
_GRAD_EXPERTS = _table(
    _MNK,
    (32, 128, 128, 4, 3),
    (64, 128, 256, 8, 3),
    (32, 64, 128, 4, 3),
    (32, 128, 128, 8, 4),
    (64, 128, 128, 4, 2),
    (64, 64, 128, 4, 2),
)


def _grad_experts(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    configs = _FLOAT32_GRAD_EXPERTS if dtype == torch.float32 else _GRAD_EXPERTS
    return [config | _ALL_EXPERTS for config in configs]


GRAD_EXPERTS = Space(
    _grad_expert_sizes, _grad_experts, _table(_MNK, (128, 512, 512, 4, 1))[0] | _ALL_EXPERTS
)

_GRAD_EXPERT_BANDS = _table(
    f"{_MNK} STEPS",
    (32, 128, 128, 4, 4, 3),
    (64, 128, 128, 8, 4, 3),
    (32, 128, 128, 8, 4, 5),
    (64, 128, 128, 4, 4, 3),
    (64, 128, 256, 1, 8, 3),
)
# Weighted rows pass through registers, where a third stage of 64 spills. The table above has no
# rows of two stages: they tie on even groups, and so might win, but lose on a large one.
_WEIGHTED_BANDS = _table(
    f"{_MNK} STEPS",
    (32, 128, 128, 4, 4, 3),
    (64, 128, 128, 8, 4, 2),
    (32, 128, 128, 8, 4, 3),
    (64, 128, 128, 4, 4, 2),
    (64, 128, 256, 1, 8, 3),
)


def _expert_band_sizes(*arguments: Tensor) -> Sizes:
    topk_weights = arguments[4]
    return _grad_expert_sizes(*arguments) | {"WEIGHTED": 1 + (topk_weights is not None)}


def _expert_bands(sizes: Sizes, dtype: torch.dtype) -> list[Config]:
    configs = _WEIGHTED_BANDS if sizes["WEIGHTED"] > 1 else _GRAD_EXPERT_BANDS
    return [config | _ALL_EXPERTS for config in configs]


GRAD_EXPERT_BANDS = Space(
    _expert_band_sizes, _expert_bands, GRAD_EXPERTS.interpreted | {"STEPS": 1}
)
