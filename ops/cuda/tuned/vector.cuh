// Up to 16 rows by a weight whose terms are adjacent. A block streams a few of its columns straight
// into `mma`'s registers, and its warps share the terms out.
//
// A sum may take its terms in any order, so a lane's 16 bytes serve as two fragments as they are.
#pragma once

#include "../kernels/common.cuh"
#include "hopper.cuh"

template <int BLOCK_M, int BLOCK_N, int WARPS_, int LOADS_>
struct Stream {
  static constexpr int M = BLOCK_M, N = BLOCK_N, WARPS = WARPS_, LOADS = LOADS_;

  // The column of which this lane loads a part in fragment `j`.
  __device__ static int64_t col(int j) {
    return int64_t(blockIdx.x) * N + 8 * j + threadIdx.x % 32 / 4;
  }
};

// `weights` point at this lane's columns. A null one holds zeros.
template <class T, class Tile, class Finish>
__device__ void stream_product(Tensor<T, 2> input, const T* const (&weights)[Tile::N / 8],
                               Tensor<T, 2> output, Finish finish) {
  constexpr int ACROSS = Tile::N / 8, LOADS = Tile::LOADS;
  __shared__ float sums[Tile::WARPS][Tile::M * Tile::N];
  int warp = threadIdx.x / 32, g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  int m = input.size[0], k = input.size[1];
  float d[ACROSS][4] = {};
#pragma unroll 1
  for (int start = warp * 32 * LOADS; start < k; start += Tile::WARPS * 32 * LOADS) {
    unsigned a[LOADS][2][4] = {}, b[LOADS][ACROSS][4] = {};
    int first = start + 8 * t;
#pragma unroll
    for (int j = 0; j < ACROSS; ++j)
#pragma unroll
      for (int i = 0; i < LOADS; ++i)
        load_once(weights[j] && first + 32 * i < k, b[i][j], weights[j] + first + 32 * i);
#pragma unroll
    for (int row = 0; row < Tile::M; row += 8)
#pragma unroll
      for (int i = 0; i < LOADS; ++i)
        load_if<16>(row + g < m && first + 32 * i < k, a[i][row / 8],
                    &input(row + g) + first + 32 * i);
#pragma unroll
    for (int i = 0; i < LOADS; ++i)
#pragma unroll
      for (int j = 0; j < ACROSS; ++j)
        for (int w = 0; w < 4; w += 2) {
          auto& [upper, lower] = a[i];
          mma<T>(d[j], {upper[w], lower[w], upper[w + 1], lower[w + 1]}, b[i][j][w],
                 b[i][j][w + 1]);
        }
  }
#pragma unroll
  for (int j = 0; j < ACROSS; ++j)
    for (int i = 0; i < Tile::M / 4; ++i)
      sums[warp][(g + i / 2 * 8) * Tile::N + 8 * j + 2 * t + i % 2] = d[j][i];
  __syncthreads();

  for (int at = threadIdx.x; at < m * Tile::N; at += 32 * Tile::WARPS) {
    int64_t row = at / Tile::N, col = int64_t(blockIdx.x) * Tile::N + at % Tile::N;
    float sum = 0;
    for (auto& of_warp : sums) sum += of_warp[at];
    if (col < output.size[1]) output(row, col) = finish(sum, row, col);
  }
}
