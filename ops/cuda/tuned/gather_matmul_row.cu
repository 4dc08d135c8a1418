#include "../kernels/gathering.cuh"
#include "thin.cuh"

template <class T, class Index, class Tile, int BLOCKS>
__global__ void __launch_bounds__(Tile::THREADS, BLOCKS)
    gather_matmul_row(Tensor<T, 2> input, Tensor<T, 2> weight, Tensor<Index, 1> index,
                      Tensor<T, 1> bias, Tensor<T, 2> output) {
  follow_previous_kernel();
  Corner<Tile> at(output.size[1]);
  auto chosen = operand(transposed(weight), at.cols, Listed<Index>{index});
  split_product(
      operand(input, at.rows), chosen, index.size[0], output, at,
      [&](float sum, int64_t, int64_t col) { return bias ? sum + float(bias(col)) : sum; });
}
