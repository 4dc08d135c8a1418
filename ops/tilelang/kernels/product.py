"""What the tiled products share."""

from typing import Any, NamedTuple

import tilelang.language as T
from tilelang.layout import make_swizzled_layout
from torch import Tensor

from ops.tilelang.kernels.indexing import split
from ops.tilelang.runtime import aligned
from ops.toolkit import column_major, fits_int32


class Tile(NamedTuple):
    BLOCK_M: int
    BLOCK_N: int
    BLOCK_K: int
    STAGES: int
    THREADS: int


class Form(NamedTuple):
    """How two factors are read and multiplied."""

    precision: str
    transposed: tuple[bool, bool] = (False, False)
    bulk: bool = False
    """Whether Hopper's bulk copies can read them, for which the compiler adds producer warps."""


def describable(*tensors: Tensor) -> bool:
    """Whether a tensor map can describe each."""
    suited = all(tensor.itemsize == 2 and min(tensor.stride()) > 0 for tensor in tensors)
    return suited and aligned(*tensors) and fits_int32(*tensors)


def stored(matrix: Tensor) -> Tensor:
    """A view whose rows run as memory does."""
    return matrix.mT if column_major(matrix) else matrix


def factors(input: Tensor, mat2: Tensor, precision: str) -> tuple[Tensor, Tensor, Form]:
    views = stored(input), stored(mat2)
    return *views, Form(precision, (column_major(input), column_major(mat2)), describable(*views))


def oriented(row: T.int32, col: T.int32, transposed: bool) -> tuple:
    return (col, row) if transposed else (row, col)


@T.macro
def locate(block, across, tile):
    """A grid has one axis, since only the first may hold over 65535 blocks."""
    i, j = split(block, across)
    return i * tile.BLOCK_M, j * tile.BLOCK_N


def interleaved(accumulator: T.Tensor) -> T.Fragment:
    """Threads in rows of 16, so that each uses its factors several times."""
    down, held = T.get_thread_extent() // 16, accumulator.shape[1] // 16
    return T.Fragment(
        accumulator.shape, lambda i, j: (i % down * 16 + j % 16, i // down * held + j // 16)
    )


def spread(tile: T.Tensor) -> T.Layout:
    """Longer rows put a column into several banks."""
    return T.Layout(tile.shape, lambda i, j: i * (tile.shape[1] + 4) + j)


@T.macro
def dot(left, right, accumulator, form):
    """`T.gemm` would round float32 to tf32."""
    if left.dtype == T.float32 and form.precision == "ieee":
        T.annotate_layout(
            {accumulator: interleaved(accumulator), left: spread(left), right: spread(right)}
        )
        for k in T.serial(left.shape[0 if form.transposed[0] else 1]):
            for i, j in T.Parallel(*accumulator.shape):
                x = left[oriented(i, k, form.transposed[0])]
                accumulator[i, j] += x * right[oriented(k, j, form.transposed[1])]
    else:
        T.gemm(left, right, accumulator, *form.transposed, policy=T.GemmWarpPolicy.FullRow)


@T.macro
def buffers(dtype, form, tile):
    """A tile of each factor, and their sum at zero."""
    left = T.alloc_shared(oriented(tile.BLOCK_M, tile.BLOCK_K, form.transposed[0]), dtype)
    right = T.alloc_shared(oriented(tile.BLOCK_K, tile.BLOCK_N, form.transposed[1]), dtype)
    accumulator = T.alloc_fragment((tile.BLOCK_M, tile.BLOCK_N), T.float32)
    T.clear(accumulator)
    return left, right, accumulator


def pipelined(terms: T.int32, block: int, stages: int) -> Any:
    """A count of 64 bits would not lower, so a loop that may need those widens its step."""
    return T.Pipelined(T.cast(T.ceildiv(terms, block), T.int32), num_stages=stages)


@T.macro
def load(tensor, corner, tile, form):
    bulk = form.bulk and tensor.shape[0].dtype == T.int32  # As a bulk copy's coordinates are.
    T.copy(tensor[corner], tile, disable_tma=not bulk)


@T.macro
def product(input, mat2, batch, row, col, form, tile):
    left, right, accumulator = buffers(input.dtype, form, tile)
    k = input.shape[-2 if form.transposed[0] else -1]
    for step in pipelined(k, tile.BLOCK_K, tile.STAGES):
        start = T.cast(step, row.dtype) * tile.BLOCK_K
        load(input, batch + oriented(row, start, form.transposed[0]), left, form)
        load(mat2, batch + oriented(start, col, form.transposed[1]), right, form)
        dot(left, right, accumulator, form)
    return accumulator


@T.macro
def staged(accumulator, dtype):
    """In shared memory, from where a thread can write 16 adjacent bytes."""
    result = T.alloc_shared(accumulator.shape, dtype)
    T.annotate_layout({result: make_swizzled_layout(result)})
    T.copy(accumulator, result)
    return result


@T.macro
def store(accumulator, output, corner):
    T.copy(staged(accumulator, output.dtype), output[corner], disable_tma=True)
