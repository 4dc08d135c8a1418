#include "gathering.cuh"
#include "product.cuh"

template <class T, class Index, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    gather_matmul_row(Tensor<T, 2> input, Tensor<T, 2> weight, Tensor<Index, 1> index,
                      Tensor<T, 1> bias, Tensor<T, 2> output) {
  follow_previous_kernel();
  auto [rows, cols] = Corner<Tile>(output.size[1], blockIdx.x);
  auto chosen = operand(transposed(weight), cols, Listed<Index>{index});
  auto& sums = product<T, Tile>(operand(input, rows), chosen, index.size[0]);
  store_tile(output, rows, cols, sums,
             [&](float sum, int64_t, int64_t col) { return bias ? sum + float(bias(col)) : sum; });
}
