// How TMA and wgmma meet in shared memory: panels, and a ring of stages that hold them.
//
// A panel has rows of 64 16-bit elements, starts at a multiple of 1024 bytes, and has the 128-byte
// swizzle. A wider tile is several panels, one after the other.
#pragma once
#include "hopper.cuh"

constexpr int PANEL = 64;

// The offset of an element in a panel.
__device__ inline int swizzled(int row, int col) { return row * PANEL + (col ^ row % 8 * 8); }

// The descriptor of the 16 terms from `term` on, in a tile whose panels have ROWS rows. The terms
// run along the rows, or down the columns if TRANSPOSED. `tile` may point at any eighth row.
template <int ROWS, bool TRANSPOSED = false>
__device__ inline unsigned long long describe(const void* tile, int term) {
  // Offsets count 16 bytes.
  constexpr unsigned NEXT_PANEL = TRANSPOSED ? ROWS * 8 : 1;
  constexpr unsigned long long NEXT_EIGHT_ROWS = 64, FIELDS = NEXT_EIGHT_ROWS << 32 | 1ull << 62;
  int offset = TRANSPOSED ? term * PANEL : term / PANEL * ROWS * PANEL + term % PANEL;
  // In a cluster, an address also holds the block's rank.
  return FIELDS | (shared_address(tile) % (1 << 18) / 16 + (offset / 8 + (NEXT_PANEL << 16)));
}

// A place in a ring of stages, and the parity of the lap.
template <int STAGES>
struct Turn {
  int stage = 0, parity = 0;

  __device__ void advance() {
    if (++stage == STAGES) stage = 0, parity ^= 1;
  }
};
