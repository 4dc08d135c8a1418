"""Tiles in shared memory, and their products. Those of 16 bits run on warpgroups."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import (
    async_copy,
    fence_async_shared,
    mma_v2,
    warpgroup_mma,
    warpgroup_mma_wait,
)

from ops.gluon.kernels.indexing import axes, run_of, tile_layout, tile_offsets

# Both were renamed after Triton 3.6.
barrier = getattr(gl, "barrier", None) or gl.thread_barrier
async_load = getattr(async_copy, "async_load", None) or async_copy.async_copy_global_to_shared


@gluon.constexpr_function
def sums_layout(rows, cols, dtype, precision, warps):
    down = min(warps, rows // 16)
    if dtype != gl.float32:
        instruction = [16, cols * down // warps, 16]
        return gl.NVMMADistributedLayout([3, 0], [down, warps // down], instruction)
    if precision == "tf32":  # A warpgroup would take these factors in one orientation only.
        return gl.NVMMADistributedLayout([2, 0], [down, warps // down], [16, 8])
    return gl.BlockedLayout([max(rows // (4 * warps), 1), 4], [4, 8], [warps, 1], [1, 0])


@gluon.constexpr_function
def operand_layout(place, sums, dtype):
    by_threads = isinstance(sums, gl.BlockedLayout)
    return gl.DotOperandLayout(place, sums, 0 if by_threads else 32 // dtype.primitive_bitwidth)


@gluon.jit
def new_sums(
    ROWS: gl.constexpr, COLS: gl.constexpr, dtype: gl.constexpr, precision: gl.constexpr = None
):
    """Zeros, for the products of factors of `dtype`."""
    layout: gl.constexpr = sums_layout(ROWS, COLS, dtype, precision, gl.num_warps())
    return gl.zeros([ROWS, COLS], gl.float32, layout)


@gluon.jit
def new_tiles(
    tensor,
    COUNT: gl.constexpr,
    ROWS: gl.constexpr,
    COLS: gl.constexpr,
    by_columns: gl.constexpr = False,
):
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
        async_load(tile, pointers, mask)
    else:
        tile.store(gl.load(pointers, mask, other=0))
        fence_async_shared()


@gluon.jit
def fetch_block(tile, matrix, strides, row, col, m, n, wide: gl.constexpr):
    """From (`row`, `col`) on, whose type must hold that offset."""
    rows, cols = axes_of(tile)
    matrix += row * strides[-2] + col * strides[-1]
    mask = (rows < m - row) & (cols < n - col)
    fetch(tile, matrix + tile_offsets(rows, cols, strides), mask, wide)


@gluon.jit
def await_fetches(PENDING: gl.constexpr):
    async_copy.wait_group(PENDING)
    barrier()


@gluon.jit
def per_row(values, tile):
    return gl.convert_layout(values, gl.SliceLayout(1, tile.type.layout))[:, None]


@gluon.jit
def as_operand(tile, sums):
    """A left factor in registers."""
    return gl.convert_layout(tile, operand_layout(0, sums.type.layout, tile.dtype))


@gluon.jit
def dot(left, right, sums, PENDING: gl.constexpr = 0):
    """It returns while the last PENDING products still run."""
    if right.dtype != gl.float32:
        sums = warpgroup_mma_wait(PENDING, deps=[warpgroup_mma(left, right, sums, is_async=True)])
    else:
        if not isinstance(left, gl.tensor):
            left = left.load(operand_layout(0, sums.type.layout, left.dtype))
        right = right.load(operand_layout(1, sums.type.layout, right.dtype))
        if isinstance(sums.type.layout, gl.BlockedLayout):
            sums = gl.dot_fma(left, right, sums)
        else:
            sums = mma_v2(left, right, sums, "tf32")
    return sums


@gluon.jit
def accumulate(fetch_step: gl.constexpr, operands, k, left, right, precision: gl.constexpr = None):
    """The product over `k` terms, of the tiles that `fetch_step` brings some stages ahead."""
    STAGES: gl.constexpr = left.shape[0]
    steps = gl.cdiv(k, left.shape[2])
    for stage in range(STAGES - 1):
        fetch_step(left.index(stage), right.index(stage), stage, *operands)
        async_copy.commit_group()
    sums, stage = new_sums(left.shape[1], right.shape[2], left.dtype, precision), 0
    gl.assume(steps > 0)  # With a path around the loop, ptxas would wait for each product.
    for step in range(steps):
        await_fetches(STAGES - 2)
        sums = dot(left.index(stage), right.index(stage), sums, 1)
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
