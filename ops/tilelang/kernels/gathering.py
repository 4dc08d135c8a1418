"""Positions that are read from memory. Whatever lies outside a tensor comes back past its end.

There TileLang reads zeros, and stores nothing.
"""

import math
from collections.abc import Sequence
from typing import Any

import tilelang.language as T
from tilelang import tvm


def look_up(index: T.Tensor, place: T.int32, size: T.int32) -> T.int32:
    found = index[T.min(place, index.shape[0] - 1)]
    inside = T.And(place < index.shape[0], T.And(found >= 0, found < size))
    return T.Select(inside, T.cast(found, size.dtype), size)


@T.macro
def first_mention(chunks, place, size):
    """The chunk at `place`. One that an earlier place also holds counts as outside."""
    chunk = T.alloc_var(size.dtype, look_up(chunks, place, size))
    for earlier in T.serial(place):
        if chunks[earlier] == chunk:
            chunk = size
    return chunk


def by_vectors(shape: Sequence, dtype: T.dtype, threads: int, size: int = 16) -> T.Fragment:
    """Neighbouring threads take neighbouring vectors of `size` bytes.

    The compiler would give each thread whole rows, to hold fewer positions in registers.
    """
    cols, length = shape[1], size // dtype.bytes

    def place(i: T.int32, j: T.int32) -> tuple:
        vector = (i * cols + j) // length
        return vector % threads, vector // threads * length + j % length

    return T.Fragment(shape, forward_fn=place)


@T.macro
def chosen_rows(chunks, start, count, size, chunk_size=1, run=1):
    """`count` rows of the chunks, laid end to end, from `start` on, in units of `run` rows."""
    chosen = T.alloc_fragment(count // run, size.dtype)
    for i in T.Parallel(count // run):
        place = start + i * run
        chosen[i] = look_up(chunks, place // chunk_size, T.ceildiv(size, chunk_size))
        chosen[i] = (chosen[i] * chunk_size + place % chunk_size) // run
    return chosen


def chosen_columns(
    chunks: T.Tensor, start: T.int32, count: int, size: T.int32, chunk_size: int
) -> T.Tensor:
    """By runs, which shows the compiler what is adjacent."""
    return chosen_rows(chunks, start, count, size, chunk_size, math.gcd(chunk_size, 8))


def element(source: T.Tensor, row: T.int32, col: T.int32) -> Any:
    """The compiler's own check comes after it has chosen vectors, which may cross a row's end."""
    if tvm.arith.Analyzer().can_prove(source.shape[1] % 8 == 0):
        return source[row, col]
    return T.if_then_else(col < source.shape[1], source[row, col], T.cast(0, source.dtype))


@T.macro
def gather_rows(source, chosen, col, tile, threads):
    for i, j in T.Parallel(*tile.shape, loop_layout=by_vectors(tile.shape, tile.dtype, threads)):
        tile[i, j] = element(source, chosen[i], col + j)


@T.macro
def gather_columns(source, row, chosen, tile, threads):
    run = tile.shape[1] // chosen.shape[0]
    for i, j in T.Parallel(*tile.shape, loop_layout=by_vectors(tile.shape, tile.dtype, threads)):
        tile[i, j] = element(source, row + i, chosen[j // run] * run + j % run)
