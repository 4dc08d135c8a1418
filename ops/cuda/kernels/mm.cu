#include "product.cuh"

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    mm(Tensor<T, 2> input, Tensor<T, 2> mat2, Tensor<T, 2> output) {
  follow_previous_kernel();
  auto [rows, cols] = Corner<Tile>(output.size[1], blockIdx.x);
  auto& sums =
      product<T, Tile>(operand(input, rows), operand(transposed(mat2), cols), input.size[1]);
  store_tile(output, rows, cols, sums);
}
