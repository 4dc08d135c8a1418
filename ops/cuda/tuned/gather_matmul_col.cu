#include "../kernels/gathering.cuh"
#include "../kernels/neurons.cuh"
#include "thin.cuh"

template <class T, class Index, Activation ACTIVATION, class Tile, int BLOCKS>
__global__ void __launch_bounds__(Tile::THREADS, BLOCKS)
    gather_matmul_col(Tensor<T, 2> input, Tensor<T, 2> weight, Tensor<Index, 1> index,
                      Tensor<T, 1> bias, Tensor<T, 2> output) {
  follow_previous_kernel();
  Corner<Tile> at(output.size[1]);
  Listed<Index> chosen{index, at.cols.first};
  split_product(
      operand(input, at.rows), operand(weight, chosen), input.size[1], output, at,
      [&](float sum, int64_t, int64_t col) { return fire<ACTIVATION>(sum, bias, index(col)); });
}
