"""Which thread holds which element, and offsets that hold past 2**31."""

from triton.experimental import gluon
from triton.experimental.gluon import language as gl


@gluon.constexpr_function
def run_of(dtype):
    """The elements of the widest load."""
    return 128 // dtype.primitive_bitwidth


@gluon.constexpr_function
def tile_layout(shape, run, warps, by_columns=False):
    """Each thread holds runs of adjacent elements, and adjacent threads hold adjacent runs."""
    step = -1 if by_columns else 1
    length = shape[0 if by_columns else 1]
    run = min(run, length)
    lanes = min(length // run, 32)
    along = min(length // (run * lanes), warps)
    counts = [1, run], [32 // lanes, lanes], [warps // along, along], [1, 0]
    return gl.BlockedLayout(*(pair[::step] for pair in counts))


@gluon.jit
def axes(ROWS: gl.constexpr, COLS: gl.constexpr, layout: gl.constexpr):
    rows = gl.arange(0, ROWS, gl.SliceLayout(1, layout))
    cols = gl.arange(0, COLS, gl.SliceLayout(0, layout))
    return rows[:, None], cols[None, :]


@gluon.jit
def axes_like(tile):
    layout: gl.constexpr = tile.type.layout
    return axes(tile.shape[0], tile.shape[1], layout)


@gluon.jit
def own_rows(tensor, BLOCK_M: gl.constexpr, BLOCK_N: gl.constexpr):
    """This program's rows, and the columns of their first block."""
    run: gl.constexpr = run_of(tensor.dtype.element_ty)
    rows, cols = axes(BLOCK_M, BLOCK_N, tile_layout([BLOCK_M, BLOCK_N], run, gl.num_warps()))
    return gl.program_id(0).to(gl.int64) * BLOCK_M + rows, cols.to(gl.int64)


@gluon.jit
def own_elements(tensor, count, SIZE: gl.constexpr, LONGEST_RUN: gl.constexpr = 8):
    """This program's indices. They are only as wide as `count`, as 64-bit division is slow."""
    share: gl.constexpr = max(SIZE // 32 // gl.num_warps(), 1)
    run: gl.constexpr = min(run_of(tensor.dtype.element_ty), share, LONGEST_RUN)
    layout: gl.constexpr = gl.BlockedLayout([run], [32], [gl.num_warps()], [0])
    return (gl.program_id(0) + 0 * count) * SIZE + gl.arange(0, SIZE, layout)


@gluon.jit
def flat_offsets(index, shape, strides):
    """The offsets of the elements that `index` counts, in row-major order, over `shape`."""
    offsets = 0
    for dim in gl.static_range(len(shape) - 1, 0, -1):
        offsets += (index % shape[dim]).to(gl.int64) * strides[dim]
        index //= shape[dim]
    return offsets + index.to(gl.int64) * strides[0]


@gluon.jit
def tile_offsets(rows, cols, strides):
    """The offsets of a tile in the last two dimensions."""
    return rows.to(gl.int64) * strides[-2] + cols.to(gl.int64) * strides[-1]
