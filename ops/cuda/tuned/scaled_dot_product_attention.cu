#include "../kernels/online_softmax.cuh"
#include "panels.cuh"

// The queries of one head that a block takes at a time.
struct Work {
  int batch, head, row;
};

// Blocks stay, and take their work in waves. Causal work differs in length, so within each
// `section` of heads the longest comes first, and every second wave runs backward.
struct Schedule {
  int batches, heads, blocks, section;

  __device__ int place(int wave) const {
    return wave * gridDim.x + (wave % 2 ? gridDim.x - 1 - blockIdx.x : blockIdx.x);
  }

  __device__ bool has(int wave) const { return place(wave) < batches * heads * blocks; }

  __device__ Work work(int wave, int rows) const {
    int first = place(wave) / (section * blocks) * section, rest = place(wave) - first * blocks;
    int count = min(section, batches * heads - first), head = first + rest % count;
    return {head / heads, head % heads, (blocks - 1 - rest / count) * rows};
  }
};

// 2 ** (score * scale - shift) by a cubic, within 1e-4. It saturates at 2 ** 34, as a NaN does.
__device__ inline float cubic_exp2(float score, float scale, float shift) {
  constexpr float ROUNDING = 0x1.8p23f;
  float below = __saturatef(fmaf(score, scale * (-1.0f / 160), (34 + shift) * (1.0f / 160)));
  float whole = fmaf(below, -160, ROUNDING + 34), x = fmaf(below, -160, ROUNDING + 34 - whole);
  float power = ((0.05517167f * x + 0.24261113f) * x + 0.69326097f) * x + 0.99992806f;
  return __uint_as_float(__float_as_uint(power) + (__float_as_uint(whole) << 23));
}

// An online softmax needs no true peak, only a shift under which no weight overflows. So a block of
// scores is first tried with the earlier peak, which spares its maxima and the shrinking of the
// sums.
template <int LAZY, int N>
__device__ bool fold_under_peak(OnlineSoftmax& softmax, float (&exact)[N][4],
                                const float (&scores)[N][4], float scale) {
  float shift[2], total[2];
  for (int row = 0; row < 2; ++row) shift[row] = softmax.peak[row] * scale;
#pragma unroll
  for (int n = 0; n < N; ++n) {
    for (int i = 0; i < 4; ++i) {
      exact[n][i] = LAZY > 1 && (4 * n + i) % LAZY == 1
                        ? cubic_exp2(scores[n][i], scale, shift[i / 2])
                        : fast_exp2(fmaf(scores[n][i], scale, -shift[i / 2]));
      total[i / 2] = n + i % 2 ? total[i / 2] + exact[n][i] : exact[n][i];
    }
  }
  // Float16 must hold each weight, and the rounding of a large shift would show in them all.
  bool fits = total[0] + total[1] < 0x1p15f && fmaxf(fabsf(shift[0]), fabsf(shift[1])) < 0x1p10f;
  if (!__all_sync(~0u, fits)) return false;
  for (int row = 0; row < 2; ++row) softmax.total[row] += total[row];
  return true;
}

// One warp loads, and each of GROUPS warpgroups has 64 queries. They take turns at the tensor
// cores, so that one's softmax runs beside another's products.
template <class T, int D, int GROUPS, int BLOCK_N, int STAGES, int QUERY_STAGES, bool HOLD,
          bool TURNS, bool OVERLAP, int LAZY>
struct Pipeline {
  static constexpr int BLOCK_M = 64 * GROUPS, THREADS = 128 * (GROUPS + 1),
                       PANELS = (D + PANEL - 1) / PANEL;
  static constexpr int STAGED = PANELS > 1 ? 2 : 1;
  static constexpr int REGISTERS = GROUPS == 2 ? 240 : GROUPS == 3 ? 160 : 112;

  T queries[QUERY_STAGES][PANELS][BLOCK_M * PANEL];
  T ring[STAGES][PANELS][BLOCK_N * PANEL];  // Keys and values alternate.
  T results[4 * GROUPS][STAGED][16 * PANEL];
  Barrier queries_full[QUERY_STAGES], queries_empty[QUERY_STAGES], full[STAGES], empty[STAGES];

  __device__ void init() {
    for (int i = 0; i < QUERY_STAGES; ++i)
      queries_full[i].init(1), queries_empty[i].init(4 * GROUPS);
    for (int i = 0; i < STAGES; ++i) full[i].init(1), empty[i].init(4 * GROUPS);
    fence_barrier_init();
  }

  __device__ static int end_of(Work work, int keys, int reach) {
    return min(keys, work.row + BLOCK_M - 1 + reach);
  }

  __device__ void produce(const TensorMap& query, const TensorMap& key, const TensorMap& value,
                          Schedule schedule, int group, int keys, int reach) {
    Turn<QUERY_STAGES> query_turn;
    Turn<STAGES> turn;
    for (int wave = 0; schedule.has(wave); ++wave, query_turn.advance()) {
      Work work = schedule.work(wave, BLOCK_M);
      int head = work.head / group;
      Barrier& arrived = queries_full[query_turn.stage];
      queries_empty[query_turn.stage].wait(query_turn.parity ^ 1);
      arrived.arrive_expecting(sizeof(queries[0]));
      for (int p = 0; p < PANELS; ++p)
        tma_load(queries[query_turn.stage][p], query, arrived, p * PANEL, work.row, work.head,
                 work.batch);

      auto fetch = [&](const TensorMap& map, int start) {
        empty[turn.stage].wait(turn.parity ^ 1);
        full[turn.stage].arrive_expecting(sizeof(ring[0]));
        for (int p = 0; p < PANELS; ++p)
          tma_load(ring[turn.stage][p], map, full[turn.stage], p * PANEL, start, head, work.batch);
        turn.advance();
      };
      for (int start = 0; start < end_of(work, keys, reach); start += BLOCK_N)
        fetch(key, start), fetch(value, start);
    }
  }

  // Each warp stores its own 16 rows, a panel at a time.
  __device__ void write(const TensorMap& output, Work work, int warp, const float (&sums)[D / 8][4],
                        const OnlineSoftmax& softmax) {
    int lane = threadIdx.x % 32;
    float scale[2] = {__fdividef(1, softmax.denominator(0)), __fdividef(1, softmax.denominator(1))};
#pragma unroll
    for (int p = 0; p < PANELS; ++p) {
      T* staged = results[warp][p % STAGED];
      if (lane == 0) wait_for_stores<STAGED - 1>();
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

  __device__ void consume(const TensorMap& output, Schedule schedule, int warp, int keys,
                          float scale, int reach) {
    int lane = threadIdx.x % 32, warpgroup = warp / 4;
    float scores[BLOCK_N / 8][4], sums[D / 8][4] = {};
    unsigned q[D / 16][4], weights[BLOCK_N / 16][4];
    OnlineSoftmax softmax;
    Turn<QUERY_STAGES> query_turn;
    Turn<STAGES> turn;

    auto take = [&] {
      int stage = turn.stage;
      full[stage].wait(turn.parity);
      turn.advance();
      return stage;
    };
    auto release = [&](Barrier& barrier) {
      if (lane == 0) barrier.arrive();
    };
    auto begin_turn = [&] {
      if (TURNS) sync_named(1 + warpgroup, 256);
      pin(sums), pin(weights);
      fence_wgmma();
    };
    auto end_turn = [&] {
      if (TURNS) arrive_named(1 + (warpgroup + 1) % GROUPS, 256);
    };
    auto multiply_keys = [&](int stage) {
      const T* own = queries[query_turn.stage][0] + 64 * warpgroup * PANEL;
#pragma unroll
      for (int d = 0; d < D; d += 16) {
        if constexpr (HOLD)
          wgmma<T>(scores, q[d / 16], describe<BLOCK_N>(ring[stage], d), d > 0);
        else
          wgmma<T>(scores, describe<BLOCK_M>(own, d), describe<BLOCK_N>(ring[stage], d), d > 0);
      }
      commit_wgmma();
    };
    auto multiply_values = [&](int stage) {
#pragma unroll
      for (int n = 0; n < BLOCK_N; n += 16)
        wgmma<T, true>(sums, weights[n / 16], describe<BLOCK_N, true>(ring[stage], n));
      commit_wgmma();
    };
    auto mask = [&](Work work, int start) {
      int row = work.row + 16 * warp;
      if (start + BLOCK_N <= min(keys, row + reach)) return;
#pragma unroll
      for (int i = 0; i < 4; ++i) {
        int end = min(keys, row + lane / 4 + i / 2 * 8 + reach);
#pragma unroll
        for (int n = 0; n < BLOCK_N / 8; ++n)
          if (8 * n + i % 2 >= end - start - lane % 4 * 2) scores[n][i] = -INF;
      }
    };

    if (warpgroup == GROUPS - 1) end_turn();
    Work earlier;
    int wave = 0;
    for (; schedule.has(wave); ++wave, query_turn.advance()) {
      Work work;
      queries_full[query_turn.stage].wait(query_turn.parity);
      if constexpr (HOLD) {
#pragma unroll
        for (int d = 0; d < D; d += 16)
          load_matrices(q[d / 16], queries[query_turn.stage][d / PANEL] +
                                       swizzled(16 * warp + lane % 16, d % PANEL + lane / 16 * 8));
      }

      // The first keys of this work go with the last values of the one before.
      if (wave == 0) {
        int k = take();
        begin_turn(), multiply_keys(k), end_turn();
        work = schedule.work(wave, BLOCK_M);
        wait_for_wgmma<0>(), pin(scores);
        release(empty[k]);
      } else {
        int v = take(), k = take();
        begin_turn(), multiply_values(v), multiply_keys(k), end_turn();
        work = schedule.work(wave, BLOCK_M);
        wait_for_wgmma<0>(), pin(scores), pin(sums), pin(weights);
        release(empty[v]), release(empty[k]);
        write(output, earlier, warp, sums, softmax);
      }
      int end = end_of(work, keys, reach);
      if (HOLD || end <= BLOCK_N) release(queries_empty[query_turn.stage]);
      mask(work, 0);
      softmax = {};
      softmax.fold(scores, scale);
      to_operands<T>(weights, scores);
#pragma unroll
      for (int i = 0; i < D / 2; ++i) sums[i / 4][i % 4] = 0;

      for (int start = BLOCK_N; start < end; start += BLOCK_N) {
        int v = take(), k = take();
        begin_turn(), multiply_keys(k), multiply_values(v), end_turn();
        wait_for_wgmma<1>(), pin(scores);
        release(empty[k]);
        if (!HOLD && start + BLOCK_N >= end) release(queries_empty[query_turn.stage]);
        auto finish = [&] {
          wait_for_wgmma<0>(), pin(sums), pin(weights);
          release(empty[v]);
        };
        if (!OVERLAP) finish();
        mask(work, start);
        float exact[BLOCK_N / 8][4];
        bool fits = LAZY && fold_under_peak<LAZY>(softmax, exact, scores, scale);
        if (!OVERLAP && LAZY) to_operands<T>(weights, exact), pin(weights);
        if (!fits) {
          softmax.fold(scores, scale);
          if (!OVERLAP)
            to_operands<T>(weights, scores), softmax.shrink(sums);
          else
            for (int i = 0; i < BLOCK_N / 2; ++i) exact[i / 4][i % 4] = scores[i / 4][i % 4];
        }
        if (OVERLAP) {
          pin(exact);
          finish();
          if (!fits) softmax.shrink(sums);
          to_operands<T>(weights, exact);
        }
      }
      earlier = work;
    }

    int v = take();
    begin_turn(), multiply_values(v);
    if (warpgroup < GROUPS - 1) end_turn();
    wait_for_wgmma<0>(), pin(sums), pin(weights);
    write(output, earlier, warp, sums, softmax);
    if (lane == 0) wait_for_stores<0>();
  }
};

template <class Block>
__global__ void __launch_bounds__(Block::THREADS, 1)
    attention(const __grid_constant__ TensorMap query, const __grid_constant__ TensorMap key,
              const __grid_constant__ TensorMap value, const __grid_constant__ TensorMap output,
              int batches, int heads, int blocks, int section, int group, int keys, float scale,
              bool is_causal) {
  extern __shared__ __align__(1024) char memory[];
  Block& block = *reinterpret_cast<Block*>(memory);
  Schedule schedule = {batches, heads, blocks, section};
  int reach = is_causal ? 1 : keys;                  // Query i sees the keys below i + reach.
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);  // So that the compiler knows it to be uniform.
  if (threadIdx.x == 0) block.init();
  if (threadIdx.x == 32)
    prefetch_map(query), prefetch_map(key), prefetch_map(value), prefetch_map(output);
  __syncthreads();
  follow_previous_kernel();
  if (warp < 4) {
    shrink_registers<Block::THREADS == 512 ? 32 : 24>();
    if (threadIdx.x == 0) block.produce(query, key, value, schedule, group, keys, reach);
  } else {
    grow_registers<Block::REGISTERS>();
    block.consume(output, schedule, warp - 4, keys, scale * LOG2_E, reach);
  }
}
