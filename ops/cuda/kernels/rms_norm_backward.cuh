#pragma once
#include "rms_norm.cuh"

// A row's gradient is scale * (amplified - along * x), where `amplified` is the gain times `grad`.
struct Projection {
  float scale, along;

  template <class Tile>
  __device__ Projection(const Tile& tile, float squares, float products, float eps) {
    auto sums = row_sums<Tile>(Vector<float, 2>{squares, products});
    float per_col = 1.0f / tile.n;
    // With eps 0, a row past the end would have an infinite scale.
    scale = tile.row < tile.m ? rsqrtf(sums[0] * per_col + eps) : 0;
    along = scale * scale * sums[1] * per_col;
  }

  template <int N>
  __device__ Vector<float, N> gradient(Vector<float, N> x, Vector<float, N> amplified) const {
    for (int i = 0; i < N; ++i) x[i] = scale * (amplified[i] - along * x[i]);
    return x;
  }

  // Of the weight's gradient.
  template <int N>
  __device__ void add_shares(Vector<float, N>& shares, Vector<float, N> x,
                             Vector<float, N> grad) const {
    for (int i = 0; i < N; ++i) shares[i] += grad[i] * x[i] * scale;
  }
};

// `partials` has a row for each block.
template <class Tile>
__device__ void store_shares(Tile tile, Tensor<float, 2> partials, typename Tile::Floats shares,
                             int64_t start = 0) {
  shares = column_sums<Tile>(shares);
  tile.row = blockIdx.x;
  if (threadIdx.y == 0) tile.store(partials, shares, start);
}
