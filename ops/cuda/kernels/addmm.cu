#include "product.cuh"

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    addmm(Tensor<T, 2> input, Tensor<T, 2> mat1, Tensor<T, 2> mat2, Tensor<T, 2> output, float beta,
          float alpha) {
  follow_previous_kernel();
  auto [rows, cols] = Corner<Tile>(output.size[1], blockIdx.x);
  auto& sums = product<T, Tile>(operand(mat1, rows), operand(transposed(mat2), cols), mat1.size[1]);
  store_tile(output, rows, cols, sums, [&](float sum, int64_t row, int64_t col) {
    return beta * float(input(row, col)) + alpha * sum;
  });
}
