// Across the threads of a block, which a `Layout` arranges as (THREADS, ROWS).
#pragma once
#include "common.cuh"

// The layout in which a few adjacent lanes of a warp share a row.
template <int COUNT>
struct Lanes {
  static constexpr int THREADS = COUNT;
};

// Each thread of a row gets the row's results. Two reductions of one kind need a barrier between.
template <class Layout, int N, class Combine>
__device__ Vector<float, N> reduce(Vector<float, N> values, Combine combine) {
  constexpr int WARPS = Layout::THREADS / 32;
  auto among = [&](int lanes) {
#pragma unroll
    for (int distance = lanes / 2; distance > 0; distance /= 2)
      for (float& x : values.element) x = combine(x, __shfl_xor_sync(~0u, x, distance));
  };
  among(WARPS ? 32 : Layout::THREADS);
  if constexpr (WARPS > 1) {
    __shared__ Vector<float, N> of_warp[Layout::ROWS][WARPS];
    if (threadIdx.x % 32 == 0) of_warp[threadIdx.y][threadIdx.x / 32] = values;
    __syncthreads();
    values = of_warp[threadIdx.y][threadIdx.x % WARPS];
    among(WARPS);
  }
  return values;
}

template <class Layout, int N>
__device__ Vector<float, N> row_sums(Vector<float, N> values) {
  return reduce<Layout>(values, [](float a, float b) { return a + b; });
}

template <class Layout>
__device__ float row_sum(float value) {
  return row_sums<Layout, 1>({value})[0];
}

template <class Layout>
__device__ float row_max(float value) {
  return reduce<Layout, 1>({value}, [](float a, float b) { return fmaxf(a, b); })[0];
}

// Only the threads of the first row get them.
template <class Layout, int N>
__device__ Vector<float, N> column_sums(Vector<float, N> values) {
  if constexpr (Layout::ROWS > 1) {
    __shared__ float sums[Layout::ROWS / 2][N][Layout::THREADS];
#pragma unroll
    for (int half = Layout::ROWS / 2; half > 0; half /= 2) {
      if (threadIdx.y >= half && threadIdx.y < 2 * half)
        for (int i = 0; i < N; ++i) sums[threadIdx.y - half][i][threadIdx.x] = values[i];
      __syncthreads();
      if (threadIdx.y < half)
        for (int i = 0; i < N; ++i) values[i] += sums[threadIdx.y][i][threadIdx.x];
      __syncthreads();
    }
  }
  return values;
}

template <int N>
__device__ Vector<float, N> plus(Vector<float, N> x, Vector<float, N> addend) {
  for (int i = 0; i < N; ++i) x[i] += addend[i];
  return x;
}

template <int N>
__device__ Vector<float, N> times(Vector<float, N> x, float factor) {
  for (float& value : x.element) value *= factor;
  return x;
}
