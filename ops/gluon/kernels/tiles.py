"""Tiles in shared memory, and their products: by warpgroups, or in float32 by each thread."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import (
    async_copy,
    fence_async_shared,
    warpgroup_mma,
    warpgroup_mma_wait,
)

from ops.gluon.kernels.indexing import axes, run_of, tile_layout, tile_offsets
from ops.gluon.runtime import barrier


@gluon.constexpr_function
def sums_layout(rows, cols, dtype, warps):
    if dtype == gl.float32:
        return gl.BlockedLayout([max(rows // (4 * warps), 1), 4], [4, 8], [warps, 1], [1, 0])
    down = min(warps, rows // 16)
    return gl.NVMMADistributedLayout([3, 0], [down, warps // down], [16, cols * down // warps, 16])


@gluon.jit
def new_sums(ROWS: gl.constexpr, COLS: gl.constexpr, dtype: gl.constexpr):
    """Zeros, for the products of factors of `dtype`."""
    return gl.zeros([ROWS, COLS], gl.float32, sums_layout(ROWS, COLS, dtype, gl.num_warps()))


@gluon.jit
def new_tiles(tensor, COUNT: gl.constexpr, ROWS: gl.constexpr, COLS: gl.constexpr, by_columns: gl.constexpr = False):
    dtype: gl.constexpr = tensor.dtype.element_ty
    layout: gl.constexpr = gl.NVMMASharedLayout.get_default_for([ROWS, COLS], dtype, by_columns)
    return gl.allocate_shared_memory(dtype, [COUNT, ROWS, COLS], layout)


@gluon.jit
def axes_of(tile):
    """In the layout that fills it best."""
    run: gl.constexpr = run_of(tile.dtype)
    layout: gl.constexpr = tile_layout(tile.shape, run, gl.num_warps(), tile.layout.transposed)
    return axes(tile.shape[0], tile.shape[1], layout)


@gluon.jit
def fetch(tile, pointers, mask, wide: gl.constexpr):
    if wide:
        async_copy.async_copy_global_to_shared(tile, pointers, mask)
    else:
        tile.store(gl.load(pointers, mask, other=0))


@gluon.jit
def fetch_block(tile, matrix, strides, row, col, m, n, wide: gl.constexpr):
    """From (`row`, `col`) on, which have 64 bits."""
    rows, cols = axes_of(tile)
    matrix += row * strides[-2] + col * strides[-1]
    mask = (rows < m - row) & (cols < n - col)
    fetch(tile, matrix + tile_offsets(rows, cols, strides), mask, wide)


@gluon.jit
def await_fetches(PENDING: gl.constexpr):
    async_copy.wait_group(PENDING)
    fence_async_shared()
    barrier()


@gluon.jit
def per_row(values, tile):
    return gl.convert_layout(values, gl.SliceLayout(1, tile.type.layout))[:, None]


@gluon.jit
def as_operand(tile, sums):
    """A left factor in registers."""
    width: gl.constexpr = 0 if tile.dtype == gl.float32 else 2
    return gl.convert_layout(tile, gl.DotOperandLayout(0, sums.type.layout, width))


@gluon.jit
def multiply(left, right, sums, PENDING: gl.constexpr = 0):
    """It returns while the last PENDING products still run."""
    if right.dtype == gl.float32:
        if not isinstance(left, gl.tensor):
            left = left.load(gl.DotOperandLayout(0, sums.type.layout, 0))
        sums = gl.dot_fma(left, right.load(gl.DotOperandLayout(1, sums.type.layout, 0)), sums)
    else:
        sums = warpgroup_mma_wait(PENDING, deps=[warpgroup_mma(left, right, sums, is_async=True)])
    return sums


@gluon.jit
def accumulate(fetch_step: gl.constexpr, operands, steps, left, right):
    """The sum of the products of the tiles that `fetch_step` brings, some stages ahead of them."""
    STAGES: gl.constexpr = left.shape[0]
    for stage in range(STAGES - 1):
        fetch_step(left.index(stage), right.index(stage), stage, *operands)
        async_copy.commit_group()
    sums, stage = new_sums(left.shape[1], right.shape[2], left.dtype), 0
    for step in range(steps):
        await_fetches(STAGES - 2)
        sums = multiply(left.index(stage), right.index(stage), sums, 1)
        barrier()  # Now no warp reads the stage before.
        free, stage = (stage + STAGES - 1) % STAGES, (stage + 1) % STAGES
        fetch_step(left.index(free), right.index(free), step + STAGES - 1, *operands)
        async_copy.commit_group()
    if left.dtype != gl.float32:
        sums = warpgroup_mma_wait(0, deps=[sums])
    await_fetches(0)
    return sums


@gluon.jit
def to_rows(sums, row, col, output):
    """In a layout for wide stores to `output`, and with its rows and columns."""
    run: gl.constexpr = run_of(output.dtype.element_ty)
    layout: gl.constexpr = tile_layout(sums.shape, run, gl.num_warps())
    rows, cols = axes(sums.shape[0], sums.shape[1], layout)
    return gl.convert_layout(sums, layout), row + rows, col + cols
