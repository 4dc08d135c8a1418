"""What the kernels share whose warps have roles: a producer loads, and consumers multiply.

A consumer is a warpgroup with 64 rows of a tile. The first warp after them is the producer.
"""

import math

import tilelang.language as T
from tilelang import PassConfigKey
from torch import Tensor

from ops.tilelang.kernels.indexing import once, split
from ops.toolkit import capability

ROWS, WARP, WARPGROUP = 64, 32, 128
FULL_ROW = T.GemmWarpPolicy.FullRow
# The compiler's own barriers would make all consumers wait for each other.
OWN_BARRIERS = {
    PassConfigKey.TL_DISABLE_THREAD_STORAGE_SYNC: True,
    PassConfigKey.TL_DISABLE_SHARED_MEMORY_REUSE: True,
}
# Of a producer's and a consumer's thread, by the rows of a tile. A lone consumer has enough.
_REGISTERS = {128: (40, 232), 192: (32, 160), 256: (32, 112)}


def on_hopper(tensor: Tensor) -> bool:
    return capability(tensor.device) == (9, 0)


@T.meta_class
class Ring:
    """The barriers of buffers that the producer fills in turn, and a thread's place among them."""

    def __init__(self, stages: int, consumers: int) -> None:
        self.stages = stages
        self.loaded = T.alloc_barrier([1] * stages)
        self.freed = T.alloc_barrier([consumers // WARP] * stages)
        self.stage, self.phase, self.oldest = (T.alloc_var(T.int32, 0) for _ in range(3))

    @T.inline
    def reserve(self):
        """Wait until the producer's next stage is free."""
        T.barrier_wait(self.freed[self.stage[0]], self.phase[0] ^ 1)

    @T.inline
    def load(self, tensor, corner, buffers):
        stage = self._filling()
        T.tma_copy(tensor[corner], buffers[stage, :, :], barrier=self.loaded[stage])

    @T.inline
    def load_patches(self, images, where, buffers):
        stage = self._filling()
        T.im2col(images, buffers[stage, :, :], *where, annotations={"barrier": self.loaded[stage]})

    @T.inline
    def commit(self):
        if T.shuffle_elect(WARP):
            T.barrier_arrive(self.loaded[self.stage[0]])
        self._advance()

    @T.inline
    def take(self):
        """A consumer's next stage, once it is loaded."""
        stage = self.stage[0]
        T.barrier_wait(self.loaded[stage], self.phase[0])
        self._advance()
        return stage

    @T.inline
    def release(self):
        """The oldest stage that this warp has taken."""
        if T.get_thread_binding() % WARP == 0:
            T.barrier_arrive(self.freed[self.oldest[0]])
        self.oldest[0] = T.if_then_else(self.oldest[0] == self.stages - 1, 0, self.oldest[0] + 1)

    @T.inline
    def _filling(self):
        stage = self.stage[0]
        T.assume(stage >= 0 and stage < self.stages)  # Or each address would take divisions.
        return stage

    @T.inline
    def _advance(self):
        self.stage[0] += 1
        if self.stage[0] == self.stages:
            self.stage[0] = 0
            self.phase[0] ^= 1


@T.macro
def give_registers(rows):
    if rows > ROWS:
        T.dec_max_nreg(_REGISTERS[rows][0])


@T.macro
def take_registers(rows):
    if rows > ROWS:
        T.inc_max_nreg(_REGISTERS[rows][1])


@T.macro
def in_bands(tile, down, across, band):
    """Its row and column, where tiles go down `band` rows first, and so share the L2 cache."""
    bands, place = split(tile, band * across)
    j, i = split(place, once(T.min(band, down - bands * band)))
    return bands * band + i, j


@T.macro
def pin(accumulator):
    """The compiler moves none of its reads or writes past this line."""
    T.warpgroup_fence_operand(accumulator, num_regs=accumulator.shape[1] * ROWS // WARPGROUP)


@T.macro
def wait_for(accumulator, pending):
    """Until only `pending` later products run."""
    T.wait_wgmma(pending)
    pin(accumulator)


@T.macro
def store(accumulator, output, leading, row, col):
    """Each consumer by itself, and by pieces, which leaves shared memory for a further stage."""
    rows, cols = accumulator.shape
    most = 256 // output.dtype.bytes
    width = cols if cols <= most else math.gcd(cols, most)
    panel = math.gcd(width, most // 2)  # Only within one swizzled panel are some rows contiguous.
    piece = T.alloc_shared((rows, width), output.dtype)
    consumer = T.get_thread_binding() // WARPGROUP
    for start in tuple(range(0, cols, width)):
        T.tma_store_wait()
        T.sync_threads(1 + consumer, WARPGROUP)
        T.copy(accumulator[:, start : start + width], piece)
        T.fence_proxy_async()
        T.sync_threads(1 + consumer, WARPGROUP)
        for left in tuple(range(0, width, panel)):
            T.tma_copy(
                piece[consumer * ROWS : consumer * ROWS + ROWS, left : left + panel],
                output[(*leading, row + consumer * ROWS, col + start + left)],
                leader_scope_threads=WARPGROUP,
            )
