#include "vector.cuh"

template <class T, class Tile>
__global__ void __launch_bounds__(32 * Tile::WARPS, 1)
    vector(Tensor<T, 2> input, Tensor<T, 2> mat2, Tensor<T, 2> output, Tensor<T, 2> addend,
           float beta, float alpha) {
  const T* weights[Tile::N / 8];
#pragma unroll
  for (int j = 0; j < Tile::N / 8; ++j) weights[j] = &mat2(0, min(Tile::col(j), mat2.size[1] - 1));
  follow_previous_kernel();
  stream_product<T, Tile>(input, weights, output, [&](float sum, int64_t row, int64_t col) {
    return addend ? beta * float(addend(row, col)) + alpha * sum : sum;
  });
}
