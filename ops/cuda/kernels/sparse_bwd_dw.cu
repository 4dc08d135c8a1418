#include "gathering.cuh"
#include "product.cuh"

template <class T, class Index, int64_t CHUNK_SIZE, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    sparse_bwd_dw(Tensor<T, 2> input, Tensor<T, 2> grad_output, Tensor<Index, 1> active_chunks,
                  Tensor<T, 2> output) {
  follow_previous_kernel();
  auto [places, cols] = Corner<Tile>(output.size[1], blockIdx.x);
  ActiveRows<Index, CHUNK_SIZE> rows{active_chunks, output.size[0], places.first};
  auto& sums = product<T, Tile>(operand(transposed(grad_output), rows),
                                operand(transposed(input), cols), input.size[0]);
  store_tile(output, rows, cols, sums);
}
