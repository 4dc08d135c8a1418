"""Tiles that TMA moves: in through a ring of buffers that a producer fills, and out by panels."""

from typing import NamedTuple

from triton.experimental import gluon
from triton.experimental.gluon import language as gl
from triton.experimental.gluon.language.nvidia.hopper import fence_async_shared, mbarrier, tma

from ops.gluon.kernels.tiles import barrier

# Both were renamed after Triton 3.6.
tma_load = getattr(tma, "async_load", None) or tma.async_copy_global_to_shared
tma_store = getattr(tma, "async_store", None) or tma.async_copy_shared_to_global

PANEL = gl.constexpr(64)
"""The rows of a warpgroup, and the columns of a swizzled row of shared memory.

No function here names it: a kernel's key in Triton's cache would depend on what ran before.
"""


class Ring(NamedTuple):
    """The barriers of some stages. Its users count their turns, and turn n has stage n % stages."""

    full: gl.shared_memory_descriptor
    empty: gl.shared_memory_descriptor


@gluon.jit
def barriers(COUNT: gl.constexpr, ARRIVALS: gl.constexpr):
    allocated = gl.allocate_shared_memory(gl.int64, [COUNT, 1], mbarrier.MBarrierLayout())
    for index in gl.static_range(COUNT):
        mbarrier.init(allocated.index(index), ARRIVALS)
    return allocated


@gluon.jit
def new_ring(STAGES: gl.constexpr, CONSUMERS: gl.constexpr, CLAIMS: gl.constexpr = 1):
    """The producer claims a stage CLAIMS times in a turn."""
    ring = Ring(barriers(STAGES, CLAIMS), barriers(STAGES, CONSUMERS))
    fence_async_shared()
    return ring


@gluon.jit
def buffers(descriptor, COUNT: gl.constexpr):
    shape: gl.constexpr = [COUNT, descriptor.block_shape[-2], descriptor.block_shape[-1]]
    return gl.allocate_shared_memory(descriptor.dtype, shape, gl.NVMMASharedLayout(128, 16))


@gluon.jit
def claim(ring, turn, BYTES: gl.constexpr):
    """The producer waits for an empty stage, which will be full once so many bytes have come."""
    stage = turn % ring.full.shape[0]
    mbarrier.wait(ring.empty.index(stage), (turn // ring.full.shape[0] & 1) ^ 1)
    mbarrier.expect(ring.full.index(stage), BYTES)
    return stage


@gluon.jit
def fill(ring, stage, buffer, descriptor, corner):
    box = buffer.reshape(descriptor.block_shape)
    tma_load(descriptor, corner, ring.full.index(stage), box)


@gluon.jit
def take(ring, turn):
    """A consumer waits for a full stage."""
    gl.assume(turn >= 0)
    stage = turn % ring.full.shape[0]
    mbarrier.wait(ring.full.index(stage), turn // ring.full.shape[0] & 1)
    return stage


@gluon.jit
def release(ring, stage, now=True):
    mbarrier.arrive(ring.empty.index(stage), pred=now)


@gluon.jit
def panels(tile):
    """The squares of a tile, from the left. No value leaves its thread."""
    if tile.shape[1] == tile.shape[0]:
        pieces = (tile,)
    else:
        left, right = tile.reshape(tile.shape[0], 2, tile.shape[1] // 2).permute(0, 2, 1).split()
        pieces = panels(left) + panels(right)
    return pieces


@gluon.jit
def new_staging(descriptor, WIDTH: gl.constexpr):
    """A consumer's panels take turns in it."""
    return buffers(descriptor, min(WIDTH // descriptor.block_shape[-1], 2))


@gluon.jit
def beside(corner, cols: gl.constexpr):
    return corner[:-1] + (corner[-1] + cols,)  # noqa: RUF005 (Gluon has no starred items.)


@gluon.jit
def store_panel(descriptor, corner, results, place: gl.constexpr, staging):
    """`results` are a tile's panels."""
    buffer = staging.index(place % staging.shape[0])
    tma.store_wait(staging.shape[0] - 1)
    barrier()
    buffer.store(results[place].to(descriptor.dtype))
    fence_async_shared()
    barrier()
    at = beside(corner, place * buffer.shape[1])
    tma_store(descriptor, at, buffer.reshape(descriptor.block_shape))


@gluon.jit
def store(descriptor, corner, results, staging):
    for place in gl.static_range(len(results)):
        store_panel(descriptor, corner, results, place, staging)


@gluon.constexpr_function
def warps(consumers):
    """Of each partition but the first: a consumer has a warpgroup, and the producer a warp."""
    return [4] * (consumers - 1) + [1]


@gluon.constexpr_function
def registers(consumers):
    """Of each partition but the first. That one gets what the others leave."""
    each, producer = {1: (240, 40), 2: (240, 24), 4: (112, 32)}[consumers]
    return [each] * (consumers - 1) + [producer]
