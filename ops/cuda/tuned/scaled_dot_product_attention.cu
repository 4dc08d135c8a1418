#include "../kernels/online_softmax.cuh"
#include "attention_pipeline.cuh"

// An online softmax needs no true peak, only a shift under which no weight overflows. So scores are
// first tried under the earlier peak, which spares their maxima and the shrinking of the sums.
template <class T, int N>
__device__ bool fold_under_peak(OnlineSoftmax& softmax, unsigned (&operands)[N / 2][4],
                                const float (&scores)[N][4], float scale) {
  float shift[2] = {softmax.peak[0] * scale, softmax.peak[1] * scale}, total[2], weights[N][4];
#pragma unroll
  for (int n = 0; n < N; ++n) {
    for (int i = 0; i < 4; ++i) {
      weights[n][i] = fast_exp2(fmaf(scores[n][i], scale, -shift[i / 2]));
      total[i / 2] = n + i % 2 ? total[i / 2] + weights[n][i] : weights[n][i];
    }
  }
  to_operands<T>(operands, weights);
  pin(operands);  // Or they would be converted behind the vote, and not beside the exponentials.
  // Float16 must hold each weight, and the rounding of a large shift would show in them all.
  bool fits = total[0] + total[1] < 0x1p15f && fmaxf(fabsf(shift[0]), fabsf(shift[1])) < 0x1p10f;
  if (!__all_sync(~0u, fits)) return false;
  for (int row = 0; row < 2; ++row) softmax.total[row] += total[row];
  return true;
}

// A warp's part in its group. Groups take turns at the tensor cores, so that one's softmax runs
// beside another's products. A turn has a block's keys, and the values of the block before.
template <class Block, bool HOLDS_QUERIES>
struct Consumer {
  using T = typename Block::T;
  static constexpr int D = Block::D, BLOCK_N = Block::BLOCK_N, GROUPS = Block::GROUPS;

  Block& block;
  Schedule schedule;
  int warp, lane = threadIdx.x % 32;
  Turn<Block::QUERY_STAGES> query_turn;
  Turn<Block::STAGES> turn;
  OnlineSoftmax softmax;
  float scores[BLOCK_N / 8][4], sums[D / 8][4];
  unsigned q[D / 16][4], weights[BLOCK_N / 16][4];

  __device__ Consumer(Block& block, Schedule schedule, int warp)
      : block(block), schedule(schedule), warp(warp) {}

  __device__ int take() {
    int stage = turn.stage;
    block.full[stage].wait(turn.parity);
    turn.advance();
    return stage;
  }

  __device__ void take_queries() {
    block.queries_full[query_turn.stage].wait(query_turn.parity);
#pragma unroll
    for (int d = 0; HOLDS_QUERIES && d < D; d += 16) {
      int offset = swizzled(16 * warp + lane % 16, d % PANEL + lane / 16 * 8);
      load_matrices(q[d / 16], block.queries[query_turn.stage][d / PANEL] + offset);
    }
  }

  __device__ void release(Barrier& barrier, bool now = true) {
    if (now && lane == 0) barrier.arrive();
  }

  __device__ void begin_turn() {
    sync_named(1 + warp / 4, 256);
    pin(sums), pin(weights);
    fence_wgmma();
  }

  __device__ void end_turn() { arrive_named(1 + (warp / 4 + 1) % GROUPS, 256); }

  __device__ void multiply_keys(int stage) {
    const T* own = block.queries[query_turn.stage][0] + warp / 4 * 64 * PANEL;
#pragma unroll
    for (int d = 0; d < D; d += 16) {
      auto k = describe<BLOCK_N>(block.ring[stage], d);
      if constexpr (HOLDS_QUERIES)
        wgmma<T>(scores, q[d / 16], k, d > 0);
      else
        wgmma<T>(scores, describe<Block::BLOCK_M>(own, d), k, d > 0);
    }
    commit_wgmma();
  }

  __device__ void multiply_values(int stage) {
#pragma unroll
    for (int n = 0; n < BLOCK_N; n += 16)
      wgmma<T, true>(sums, weights[n / 16], describe<BLOCK_N, true>(block.ring[stage], n));
    commit_wgmma();
  }

  __device__ void finish_products() {
    wait_for_wgmma<0>();
    pin(scores), pin(sums), pin(weights);
  }

  __device__ void mask(Work work, int start) {
    int row = work.row + 16 * warp;
    if (start + BLOCK_N <= schedule.end_of(row)) return;
#pragma unroll
    for (int i = 0; i < 4; ++i) {
      int end = schedule.end_of(row + lane / 4 + i / 2 * 8) - start - lane % 4 * 2;
#pragma unroll
      for (int n = 0; n < BLOCK_N / 8; ++n)
        if (8 * n + i % 2 >= end) scores[n][i] = -INF;
    }
  }

  // Each warp stores its own 16 rows, a panel at a time.
  __device__ void write(const TensorMap& output, Work work) {
    float scale[2] = {__fdividef(1, softmax.denominator(0)), __fdividef(1, softmax.denominator(1))};
#pragma unroll
    for (int p = 0; p < Block::PANELS; ++p) {
      T* staged = block.results[warp][p % Block::STAGED];
      if (lane == 0) wait_for_stores<Block::STAGED - 1>();
      __syncwarp();
#pragma unroll
      for (int d = p * PANEL; d < D && d < (p + 1) * PANEL; d += 16) {
        unsigned pairs[4];
        for (int i = 0; i < 4; ++i) {
          const float* pair = sums[d / 8 + i / 2] + i % 2 * 2;
          pairs[i] = to_pair<T>(pair[0] * scale[i % 2], pair[1] * scale[i % 2]);
        }
        store_matrices(staged + swizzled(lane % 16, d % PANEL + lane / 16 * 8), pairs);
      }
      fence_async_proxy();
      __syncwarp();
      if (lane == 0) {
        tma_store(output, staged, p * PANEL, work.row + 16 * warp, work.head, work.batch);
        commit_stores();
      }
    }
  }

  // The first turn of a wave also ends the work before it.
  __device__ Work begin(int wave, const TensorMap& output, Work earlier, float scale) {
    take_queries();
    Work work;
    if (wave == 0) {
      int k = take();
      begin_turn(), multiply_keys(k), end_turn();
      work = schedule.work(wave, Block::BLOCK_M);
      finish_products();
      release(block.empty[k]);
    } else {
      int v = take(), k = take();
      begin_turn(), multiply_values(v), multiply_keys(k), end_turn();
      work = schedule.work(wave, Block::BLOCK_M);
      finish_products();
      release(block.empty[v]), release(block.empty[k]);
      write(output, earlier);
    }
    release(block.queries_empty[query_turn.stage], HOLDS_QUERIES || work.end <= BLOCK_N);
    mask(work, 0);
    softmax = {};
    softmax.fold(scores, scale);
    to_operands<T>(weights, scores);
#pragma unroll
    for (int i = 0; i < D / 2; ++i) sums[i / 4][i % 4] = 0;
    return work;
  }

  __device__ void step(Work work, int start, float scale) {
    int v = take(), k = take();
    begin_turn(), multiply_keys(k), multiply_values(v), end_turn();
    wait_for_wgmma<1>();
    release(block.empty[k]);
    release(block.queries_empty[query_turn.stage], !HOLDS_QUERIES && start + BLOCK_N >= work.end);
    finish_products();
    release(block.empty[v]);
    mask(work, start);
    if (fold_under_peak<T>(softmax, weights, scores, scale)) return;
    softmax.fold(scores, scale);
    softmax.shrink(sums);
    to_operands<T>(weights, scores);
  }

  __device__ void consume(const TensorMap& output, float scale) {
    bool is_last = warp / 4 == GROUPS - 1;
    if (is_last) end_turn();
    Work work = {};
    for (int wave = 0; schedule.has(wave); ++wave, query_turn.advance()) {
      work = begin(wave, output, work, scale);
      for (int start = BLOCK_N; start < work.end; start += BLOCK_N) step(work, start, scale);
    }
    int v = take();
    begin_turn(), multiply_values(v);
    if (!is_last) end_turn();
    wait_for_wgmma<0>(), pin(sums), pin(weights);
    write(output, work);
    if (lane == 0) wait_for_stores<0>();
  }
};

template <class Block, bool HOLDS_QUERIES>
__global__ void __launch_bounds__(Block::THREADS, 1)
    attention(const __grid_constant__ TensorMap query, const __grid_constant__ TensorMap key,
              const __grid_constant__ TensorMap value, const __grid_constant__ TensorMap output,
              int batches, int heads, int tiles, int section, int group, int keys, float scale,
              bool is_causal) {
  extern __shared__ __align__(1024) char memory[];
  Block& block = *reinterpret_cast<Block*>(memory);
  Schedule schedule = {batches, heads, tiles, section, keys, is_causal ? 1 : keys};
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);  // So that the compiler knows it to be uniform.
  if (threadIdx.x == 0) block.init();
  if (threadIdx.x == 32)
    prefetch_map(query), prefetch_map(key), prefetch_map(value), prefetch_map(output);
  __syncthreads();
  follow_previous_kernel();
  // The groups share what the block was given at its start: 168, 128 or 96 registers a thread.
  if (warp < 4) {
    shrink_registers<Block::GROUPS == 2 ? 24 : 32>();
    if (threadIdx.x == 0) block.produce(query, key, value, schedule, group);
  } else {
    grow_registers<Block::GROUPS == 2 ? 240 : Block::GROUPS == 3 ? 160 : 112>();
    Consumer<Block, HOLDS_QUERIES>(block, schedule, warp - 4).consume(output, scale * LOG2_E);
  }
}
