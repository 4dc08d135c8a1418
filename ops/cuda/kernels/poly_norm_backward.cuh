#pragma once
#include "poly_norm.cuh"

// The sums of `grad` times each power.
template <int N>
__device__ void add_moments(Powers& moments, Vector<float, N> x, Vector<float, N> grad) {
#pragma unroll
  for (int i = 0; i < N; ++i) {
    float square = x[i] * x[i];
    moments[0] += grad[i], moments[1] += grad[i] * x[i];
    moments[2] += grad[i] * square, moments[3] += grad[i] * (square * x[i]);
  }
}

// The term of the power p has the gradient (a * grad - b * x ** p) * x ** (p - 1).
struct Terms {
  Powers a, b;

  // From each thread's sums. It also stores the row's share of the parameters' gradients.
  template <class Tile>
  __device__ Terms(const Tile& tile, Powers weights, Powers squares, Powers moments,
                   Tensor<float, 2> by_row, float eps) {
    Vector<float, 7> sums = {moments[0], moments[1], moments[2], moments[3],
                             squares[1], squares[2], squares[3]};
    sums = row_sums<Tile>(sums);
    float per_col = 1.0f / tile.n;
    bool stores = threadIdx.x == 0 && tile.row < tile.m;
    if (stores) by_row(tile.row, 3) = sums[0];
    for (int p = 1; p <= 3; ++p) {
      float scale = rsqrtf(sums[3 + p] * per_col + eps), share = scale * sums[p];
      if (stores) by_row(tile.row, 3 - p) = share;
      a[p] = p * scale * weights[p];
      b[p] = a[p] * scale * share * per_col;
    }
  }

  template <int N>
  __device__ Vector<float, N> gradient(Vector<float, N> values, Vector<float, N> grad) const {
    for (int i = 0; i < N; ++i) {
      float x = values[i], square = x * x;
      grad[i] =
          ((a[3] * x + a[2]) * x + a[1]) * grad[i] - ((b[3] * square + b[2]) * square + b[1]) * x;
    }
    return grad;
  }
};
