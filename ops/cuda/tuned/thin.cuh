// A product with few rows has too few tiles to fill the GPU. So the blocks of a cluster, along y,
// split a tile's sum, and add their parts up in each other's shared memory.
#pragma once

#include "../kernels/product.cuh"
#include "hopper.cuh"

template <class T, class Tile, class Left, class Right, class Finish>
__device__ void split_product(const Left& left, const Right& right, int64_t k, Tensor<T, 2> output,
                              Corner<Tile> corner, Finish finish) {
  constexpr int WIDTH = 16 / sizeof(T), MOST_PARTS = 8;
  int parts = gridDim.y, part = blockIdx.y;
  unsigned steps = (k + Tile::K - 1) / Tile::K;
  auto start = [&](int part) { return int64_t(steps * part / parts) * Tile::K; };
  auto& sums = product<T, Tile>(left, right, start(part + 1), start(part));
  sync_cluster();
  for (int at = (threadIdx.x * parts + part) * WIDTH; at < Tile::M * Tile::N;
       at += parts * Tile::THREADS * WIDTH) {
    int i = at / Tile::N, j = at % Tile::N;
    if (corner.rows(i) >= output.size[0]) break;
    Vector<float, WIDTH> total = {};
#pragma unroll
    for (int other = 0; other < MOST_PARTS; ++other) {
      Vector<float, WIDTH> x = {};
      if (other < parts) x = load<WIDTH>(in_block(&sums.element[i][j], other));
      for (int e = 0; e < WIDTH; ++e) total[e] += x[e];
    }
    store_run(output, corner.rows(i), corner.cols(j), total, finish);
  }
  meet_cluster();  // A block's shared memory ends with it.
}
