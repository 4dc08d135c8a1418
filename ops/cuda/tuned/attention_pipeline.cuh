// What a block of attention takes on, its shared memory, and the thread that fills it.
#pragma once
#include "../kernels/common.cuh"
#include "panels.cuh"

// The queries of one head from `row` on, which see keys below `end`.
struct Work {
  int batch, head, row, end;
};

// Blocks stay, and take their work in waves. Causal work differs in length, so within each
// `section` of heads the longest comes first, and every second wave runs backward.
struct Schedule {
  int batches, heads, tiles, section, keys;
  int reach;  // Query i sees the keys below i + reach.

  __device__ int end_of(int row) const { return min(keys, row + reach); }

  __device__ int place(int wave) const {
    return wave * gridDim.x + (wave % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  }

  __device__ bool has(int wave) const { return place(wave) < batches * heads * tiles; }

  __device__ Work work(int wave, int rows) const {
    int first = place(wave) / (section * tiles) * section, rest = place(wave) - first * tiles;
    int count = min(section, batches * heads - first), head = first + rest % count;
    int row = (tiles - 1 - rest / count) * rows;
    return {head / heads, head % heads, row, end_of(row + rows - 1)};
  }
};

// Each of GROUPS warpgroups has 64 queries, and another has the thread that loads.
template <class Element, int D_, int GROUPS_, int BLOCK_N_, int STAGES_, int QUERY_STAGES_>
struct Pipeline {
  using T = Element;
  static constexpr int D = D_, GROUPS = GROUPS_, BLOCK_N = BLOCK_N_, STAGES = STAGES_,
                       QUERY_STAGES = QUERY_STAGES_;
  static constexpr int BLOCK_M = 64 * GROUPS, WARPS = 4 * GROUPS, THREADS = 32 * WARPS + 128;
  static constexpr int PANELS = (D + PANEL - 1) / PANEL, STAGED = PANELS > 1 ? 2 : 1;

  T queries[QUERY_STAGES][PANELS][BLOCK_M * PANEL];
  T ring[STAGES][PANELS][BLOCK_N * PANEL];  // Keys and values alternate.
  T results[WARPS][STAGED][16 * PANEL];
  Barrier queries_full[QUERY_STAGES], queries_empty[QUERY_STAGES], full[STAGES], empty[STAGES];

  __device__ void init() {
    for (int i = 0; i < QUERY_STAGES; ++i) queries_full[i].init(1), queries_empty[i].init(WARPS);
    for (int i = 0; i < STAGES; ++i) full[i].init(1), empty[i].init(WARPS);
    fence_barrier_init();
  }

  __device__ void produce(const TensorMap& query, const TensorMap& key, const TensorMap& value,
                          Schedule schedule, int group) {
    Turn<QUERY_STAGES> query_turn;
    Turn<STAGES> turn;
    for (int wave = 0; schedule.has(wave); ++wave) {
      Work work = schedule.work(wave, BLOCK_M);
      auto fetch = [&](const TensorMap& map, int head, int row, T* tile, int rows,
                       Barrier& arrived) {
        arrived.arrive_expecting(PANELS * rows * PANEL * sizeof(T));
        for (int p = 0; p < PANELS; ++p)
          tma_load(tile + p * rows * PANEL, map, arrived, p * PANEL, row, head, work.batch);
      };
      int stage = query_turn.stage;
      queries_empty[stage].wait(query_turn.parity ^ 1);
      fetch(query, work.head, work.row, queries[stage][0], BLOCK_M, queries_full[stage]);
      query_turn.advance();
      for (int start = 0; start < work.end; start += BLOCK_N) {
        for (int i = 0; i < 2; ++i, turn.advance()) {
          empty[turn.stage].wait(turn.parity ^ 1);
          fetch(i ? value : key, work.head / group, start, ring[turn.stage][0], BLOCK_N,
                full[turn.stage]);
        }
      }
    }
  }
};
