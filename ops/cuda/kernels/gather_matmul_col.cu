#include "gathering.cuh"
#include "neurons.cuh"
#include "product.cuh"

template <class T, class Index, Activation ACTIVATION, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    gather_matmul_col(Tensor<T, 2> input, Tensor<T, 2> weight, Tensor<Index, 1> index,
                      Tensor<T, 1> bias, Tensor<T, 2> output) {
  follow_previous_kernel();
  auto [rows, cols] = Corner<Tile>(output.size[1], blockIdx.x);
  Listed<Index> chosen{index, cols.first};
  auto& sums = product<T, Tile>(operand(input, rows), operand(weight, chosen), input.size[1]);
  store_tile(output, rows, cols, sums, [&](float sum, int64_t, int64_t col) {
    return fire<ACTIVATION>(sum, bias, index(col));
  });
}
