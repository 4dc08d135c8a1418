// A product with few rows and columns has too few tiles to fill the GPU. So the blocks of a
// cluster, along y, split a tile's sum, and add their parts up in each other's shared memory.
#include "../kernels/product.cuh"
#include "hopper.cuh"

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, 1)
    thin(Tensor<T, 2> input, Tensor<T, 2> mat2, Tensor<T, 2> output, Tensor<T, 2> addend,
         float beta, float alpha) {
  constexpr int WIDTH = 16 / sizeof(T), MOST_PARTS = 8;
  follow_previous_kernel();
  auto [rows, cols] = Corner<Tile>(output.size[1], blockIdx.x);
  unsigned parts = gridDim.y, part = blockIdx.y, steps = (input.size[1] + Tile::K - 1) / Tile::K;
  auto start = [&](int part) { return int64_t(steps * part / parts) * Tile::K; };
  auto& sums = product<T, Tile>(operand(input, rows), operand(transposed(mat2), cols),
                                start(part + 1), start(part));
  sync_cluster();
  for (int at = (threadIdx.x * parts + part) * WIDTH; at < Tile::M * Tile::N;
       at += parts * Tile::THREADS * WIDTH) {
    int i = at / Tile::N, j = at % Tile::N;
    if (rows.first + i >= output.size[0]) break;
    Vector<float, WIDTH> total = {};
#pragma unroll
    for (int other = 0; other < MOST_PARTS; ++other) {
      Vector<float, WIDTH> x = {};
      if (other < parts) x = load<WIDTH>(in_block(&sums.element[i][j], other));
      for (int e = 0; e < WIDTH; ++e) total[e] += x[e];
    }
    store_run(output, rows(i), cols(j), total, [&](float sum, int64_t row, int64_t col) {
      return addend ? beta * float(addend(row, col)) + alpha * sum : sum;
    });
  }
  meet_cluster();  // A block's shared memory ends with it.
}
