// A block's attention of BLOCK_M rows. A row is one position of one of the heads that share a key
// head. Warps take different rows, and where those are too few, different keys.
#pragma once
#include "attention_products.cuh"
#include "partials.cuh"

// A positive scale that nothing follows can wait for the exponential, which multiplies anyway.
enum Scaling { LATE, EARLY, CAPPED };

struct Keys {
  int64_t start, end;
};

template <class T, int WIDTH_, Scaling SCALING, int BLOCK_M_, int BLOCK_N, int BLOCK_D, int WARPS,
          int STAGES, int RESIDENT_>
struct Attention {
  static constexpr int WIDTH = WIDTH_, BLOCK_M = BLOCK_M_;
  static constexpr int THREADS = 32 * WARPS, RESIDENT = RESIDENT_;
  static constexpr int LANES = WIDTH > 1 ? 8 : 16;  // That move one row.
  static constexpr int WARPS_M = BLOCK_M / 16 < WARPS ? BLOCK_M / 16 : WARPS;
  static constexpr int WARPS_N = WARPS / WARPS_M;
  static constexpr int M = BLOCK_M / WARPS_M / 16, N = BLOCK_N / WARPS_N / 8;  // Fragments.

  union Shared {
    struct {
      Features<T, BLOCK_D> q[BLOCK_M], k[STAGES][BLOCK_N], v[STAGES][BLOCK_N];
    } tiles;
    Partial<BLOCK_D> partials[BLOCK_M][WARPS_N];
  };

  Shared& shared;
  int64_t m, group, first_row, head, batch;

  // `query` is (B, key heads, S, group, D).
  __device__ Attention(void* memory, const Tensor<T, 5>& query, int64_t block)
      : shared(*static_cast<Shared*>(memory)),
        m(query.size[2] * query.size[3]),
        group(query.size[3]) {
    first_row = peel(block, (m + BLOCK_M - 1) / BLOCK_M) * BLOCK_M;
    head = peel(block, query.size[1]), batch = block;
  }

  __device__ int64_t last_row() const { return min(first_row + BLOCK_M, m) - 1; }

  template <class Element>
  __device__ Element* row_of(const Tensor<Element, 5>& tensor, int64_t row) const {
    return group == 1 ? &tensor(batch, head, row) : &tensor(batch, head, row / group, row % group);
  }

  __device__ T* row_of(const Tensor<T, 4>& keys, int64_t row) const {
    return &keys(batch, head, row);
  }

  // Starts to copy the rows from `start` up to `end`. The rest of the tile gets zeros.
  template <int ROWS, int RANK>
  __device__ void fetch(Features<T, BLOCK_D> (&tile)[ROWS], const Tensor<T, RANK>& tensor,
                        int64_t start, int64_t end) const {
    int rows = min(end - start, int64_t(ROWS)), size = tensor.size[RANK - 1];
#pragma unroll(WIDTH > 1 ? ROWS : 1)
    for (int first = 0; first < ROWS; first += THREADS / LANES) {
      int row = first + threadIdx.x / LANES, own = threadIdx.x % LANES * WIDTH;
      if (ROWS < THREADS / LANES && row >= ROWS) break;
      const T* source = row_of(tensor, start + row);
#pragma unroll
      for (int step = 0; step < BLOCK_D; step += LANES * WIDTH) {
        if (BLOCK_D % (LANES * WIDTH) && step + own >= BLOCK_D) break;
        bool inside = row < rows && step + own < size;
        if constexpr (WIDTH > 1)
          copy_async(tile[row].at + own + step, source + own + step, 16 * inside);
        else
          tile[row].at[own + step] =
              inside ? source[(own + step) * tensor.stride[RANK - 1]] : T(0.0f);
      }
    }
  }

  // Fills `partials` from the keys that `some` row sees. `mask(row)(score, key)` gives the score
  // that counts. It is not asked about keys that `all` rows see.
  template <class Mask>
  __device__ void attend(const Tensor<T, 5>& query, const Tensor<T, 4>& key,
                         const Tensor<T, 4>& value, float scale, float softcap, Keys some, Keys all,
                         Mask mask) {
    auto& tiles = shared.tiles;
    auto fetch_keys = [&](int64_t start, int stage) {
      if (start < some.end) {
        fetch(tiles.k[stage], key, start, some.end);
        fetch(tiles.v[stage], value, start, some.end);
      }
      commit_copies();
    };
    fetch(tiles.q, query, first_row, m);
    for (int stage = 0; stage < STAGES - 1; ++stage)
      fetch_keys(some.start + stage * BLOCK_N, stage);

    int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
    int warp_row = warp % WARPS_M * 16 * M, warp_key = warp / WARPS_M * 8 * N;
    float late = SCALING == LATE ? scale : 1;
    OnlineSoftmax softmax[M];
    float sums[M][BLOCK_D / 8][4] = {};
    int stage = 0;
    for (int64_t start = some.start; start < some.end;
         start += BLOCK_N, stage = (stage + 1) % STAGES) {
      wait_for_copies<STAGES - 2>();
      __syncthreads();
      fetch_keys(start + (STAGES - 1) * BLOCK_N, (stage + STAGES - 1) % STAGES);

      float scores[M][N][4] = {};
      multiply_keys(scores, tiles.q + warp_row, tiles.k[stage] + warp_key);
#pragma unroll
      for (int i = 0; SCALING != LATE && i < M * N * 4; ++i) {
        float& score = scores[i / 4 / N][i / 4 % N][i % 4];
        score = SCALING == CAPPED ? softcap * tanhf(score * (scale / softcap)) : score * scale;
      }
      if (start < all.start || start + BLOCK_N > all.end) {
#pragma unroll
        for (int row = 0; row < 2 * M; ++row) {
          auto masked = mask(min(first_row + warp_row + 8 * row + g, m - 1));
#pragma unroll
          for (int i = 0; i < 2 * N; ++i) {
            float& score = scores[row / 2][i / 2][row % 2 * 2 + i % 2];
            score = masked(score, start + warp_key + 2 * t + (i / 2 * 8 + i % 2));
          }
        }
      }
#pragma unroll
      for (int i = 0; i < M; ++i) {
        softmax[i].fold(scores[i], late * LOG2_E);
        softmax[i].shrink(sums[i]);
      }
      multiply_values(sums, scores, tiles.v[stage] + warp_key);
    }

    wait_for_copies<0>();  // With no keys, the queries may still be on their way.
    __syncthreads();
#pragma unroll
    for (int row = 0; row < 2 * M; ++row) {
      auto& partial = shared.partials[warp_row + 8 * row + g][warp / WARPS_M];
      float total = softmax[row / 2].denominator(row % 2);
      if (t == 0) partial.peak = softmax[row / 2].peak[row % 2] * late, partial.total = total;
#pragma unroll
      for (int d = 0; d < BLOCK_D / 8; ++d) {
        float* pair = sums[row / 2][d] + row % 2 * 2;
        store(&partial.sums[8 * d + 2 * t], Vector<float, 2>{pair[0], pair[1]});
      }
    }
    __syncthreads();
  }

  __device__ void write(const Tensor<T, 5>& output) const {
    for (int row = threadIdx.x / LANES; first_row + row <= last_row(); row += THREADS / LANES) {
      T* target = row_of(output, first_row + row);
      for (int feature = threadIdx.x % LANES * WIDTH; feature < output.size[4];
           feature += LANES * WIDTH) {
        Packed<T, WIDTH> result = merge<WIDTH>(shared.partials[row], feature).result();
        result.store(true, target + feature * output.stride[4]);
      }
    }
  }
};
