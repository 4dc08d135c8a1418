#include "gathering.cuh"
#include "product.cuh"

template <class Index>
__global__ void distinct(Tensor<Index, 1> chunks, Tensor<Index, 1> output) {
  follow_previous_kernel();
  int64_t place = int64_t(blockIdx.x) * blockDim.x + threadIdx.x;
  if (place < chunks.size[0]) output(place) = first_mention(chunks, place);
}

template <class T, class Index, int64_t CHUNK_SIZE, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    sparse_bwd_dx(Tensor<T, 2> grad_output, Tensor<T, 2> weight, Tensor<Index, 1> active_chunks,
                  Tensor<T, 2> output) {
  follow_previous_kernel();
  auto [rows, cols] = Corner<Tile>(output.size[1], blockIdx.x);
  ActiveRows<Index, CHUNK_SIZE> terms{active_chunks, weight.size[0]};
  auto& sums =
      product<T, Tile>(operand(grad_output, rows, terms), operand(transposed(weight), cols, terms),
                       active_chunks.size[0] * CHUNK_SIZE);
  store_tile(output, rows, cols, sums);
}
