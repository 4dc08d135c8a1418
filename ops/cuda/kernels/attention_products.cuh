// A warp's two products of attention, for M tiles of 16 queries. Results are fragments of `mma`.
#pragma once
#include "online_softmax.cuh"

// In shared memory. The padding puts eight rows into different banks.
template <class T, int D>
struct alignas(16) Features {
  T at[D + 16 / sizeof(T)];
};

// scores += q @ k.T
template <class T, int D, int M, int N>
__device__ void multiply_keys(float (&scores)[M][N][4], const Features<T, D>* q,
                              const Features<T, D>* k) {
  int lane = threadIdx.x % 32;
#pragma unroll
  for (int d = 0; d < D; d += 16) {
    unsigned a[M][4], b[4];
#pragma unroll
    for (int m = 0; m < M; ++m) load_matrices(a[m], q[16 * m + lane % 16].at + d + lane / 16 * 8);
#pragma unroll
    for (int n = 0; n < N; n += 2) {
      load_matrices(b, k[8 * n + lane / 16 * 8 + lane % 8].at + d + (lane & 8));
#pragma unroll
      for (int m = 0; m < M; ++m) {
        mma<T>(scores[m][n], a[m], b[0], b[1]);
        mma<T>(scores[m][n + 1], a[m], b[2], b[3]);
      }
    }
  }
}

// sums += weights @ v
template <class T, int D, int M, int N>
__device__ void multiply_values(float (&sums)[M][D / 8][4], const float (&weights)[M][N][4],
                                const Features<T, D>* v) {
  int lane = threadIdx.x % 32;
  unsigned a[M][N / 2][4], b[4];
#pragma unroll
  for (int m = 0; m < M; ++m) to_operands<T>(a[m], weights[m]);
#pragma unroll
  for (int n = 0; n < N / 2; ++n) {
#pragma unroll
    for (int d = 0; d < D / 8; d += 2) {
      load_matrices<true>(b, v[16 * n + lane % 16].at + 8 * d + lane / 16 * 8);
#pragma unroll
      for (int m = 0; m < M; ++m) {
        mma<T>(sums[m][d], a[m][n], b[0], b[1]);
        mma<T>(sums[m][d + 1], a[m][n], b[2], b[3]);
      }
    }
  }
}

// No tensor core has all of float32's precision.
template <int D, int N>
__device__ void multiply_keys(float (&scores)[1][N][4], const Features<float, D>* q,
                              const Features<float, D>* k) {
  int lane = threadIdx.x % 32;
#pragma unroll 2
  for (int d = 0; d < D; d += 4) {
#pragma unroll
    for (int i = 0; i < 4 * N; ++i) {
      auto a = load<4>(q[lane / 4 + i % 4 / 2 * 8].at + d);
      auto b = load<4>(k[i / 4 * 8 + lane % 4 * 2 + i % 2].at + d);
      for (int term = 0; term < 4; ++term) scores[0][i / 4][i % 4] += a[term] * b[term];
    }
  }
}

template <int D, int N>
__device__ void multiply_values(float (&sums)[1][D / 8][4], const float (&weights)[1][N][4],
                                const Features<float, D>* v) {
#pragma unroll 1
  for (int holder = 0; holder < 4; ++holder) {  // Of the four lanes that share a row.
#pragma unroll
    for (int n = 0; n < 2 * N; ++n) {
      float a[2];
      for (int row = 0; row < 2; ++row)
        a[row] = __shfl_sync(~0u, weights[0][n / 2][2 * row + n % 2], holder, 4);
#pragma unroll
      for (int d = 0; d < D / 8; ++d) {
        auto b = load<2>(v[n / 2 * 8 + 2 * holder + n % 2].at + 8 * d + threadIdx.x % 4 * 2);
        for (int i = 0; i < 4; ++i) sums[0][d][i] += a[i / 2] * b[i % 2];
      }
    }
  }
}
