"""Persistent programs walk the tiles in groups, and move them by tensor descriptors."""

import math

import triton
import triton.language as tl
from torch import Tensor
from triton.tools.tensor_descriptor import TensorDescriptor

from ops.shared import spaces
from ops.shared.hardware import multiprocessors
from ops.shared.tuning import autotune
from ops.triton.tuned.descriptors import describable


@triton.jit
def locate(tile, m, n, BLOCK_M: tl.constexpr, BLOCK_N: tl.constexpr, GROUP_M: tl.constexpr):
    down, across = tl.cdiv(m, BLOCK_M), tl.cdiv(n, BLOCK_N)
    i, j = tl.swizzle2d(tile // across % down, tile % across, down, across, GROUP_M)
    return tile // (down * across), i * BLOCK_M, j * BLOCK_N


@triton.jit
def mm_kernel(
    input,
    mat2,
    output,
    addend,
    tiles,
    m,
    n,
    k,
    beta,
    alpha,
    BLOCK_M: tl.constexpr,
    BLOCK_N: tl.constexpr,
    BLOCK_K: tl.constexpr,
    GROUP_M: tl.constexpr,
):
    # The stores count tiles on their own, so that the next tile's loads need not wait for them.
    stored = tl.program_id(0) - tl.num_programs(0)
    for tile in tl.range(tl.program_id(0), tiles, tl.num_programs(0), flatten=True):
        batch, row, col = locate(tile, m, n, BLOCK_M, BLOCK_N, GROUP_M)
        accumulator = tl.zeros((BLOCK_M, BLOCK_N), tl.float32)
        for block in range(tl.cdiv(k, BLOCK_K)):
            left = input.load([batch, row, block * BLOCK_K]).reshape(BLOCK_M, BLOCK_K)
            right = mat2.load([batch, block * BLOCK_K, col]).reshape(BLOCK_K, BLOCK_N)
            accumulator = tl.dot(left, right, accumulator)

        stored += tl.num_programs(0)
        batch, row, col = locate(stored, m, n, BLOCK_M, BLOCK_N, GROUP_M)
        # Storing by halves frees shared memory for another stage of loads.
        halves = accumulator.reshape(BLOCK_M, 2, BLOCK_N // 2).permute(0, 2, 1).split()
        for half in tl.static_range(2):
            corner = [batch, row, col + half * (BLOCK_N // 2)]
            result = halves[half].reshape(1, BLOCK_M, BLOCK_N // 2)
            if addend is not None:
                result = beta * addend.load(corner).to(tl.float32) + alpha * result
            output.store(corner, result.to(output.dtype))


def describe(matrix: Tensor, rows: int, cols: int) -> TensorDescriptor:
    return TensorDescriptor.from_tensor(
        matrix if matrix.ndim == 3 else matrix[None], [1, rows, cols]
    )


def multiply(
    input: Tensor,
    mat2: Tensor,
    output: Tensor,
    addend: Tensor | None,
    beta: float,
    alpha: float,
    **config: int,
) -> None:
    *batch, m, n = output.shape
    rows, cols, inner = config["BLOCK_M"], config["BLOCK_N"], config["BLOCK_K"]
    tiles = math.prod(batch) * triton.cdiv(m, rows) * triton.cdiv(n, cols)
    mm_kernel[(min(tiles, multiprocessors(output.device)),)](
        describe(input, rows, inner),
        describe(mat2, inner, cols),
        describe(output, rows, cols // 2),
        None if addend is None else describe(addend, rows, cols // 2),
        tiles,
        m,
        n,
        input.shape[-1],
        beta,
        alpha,
        **config,
    )


def accepts(input: Tensor, mat2: Tensor, output: Tensor, *_: object) -> bool:
    return min(output.shape[-2:]) >= 128 and describable(input, mat2, output)


@autotune(spaces.GROUPED_MM)
def launch(input: Tensor, mat2: Tensor, output: Tensor, _: str, **config: int) -> None:
    multiply(input, mat2, output, None, 0.0, 1.0, **config)
