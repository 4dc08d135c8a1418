#include "product.cuh"

template <class T>
__device__ Tensor<T, 2> one_of(Tensor<T, 3> batch, int64_t index) {
  return {&batch(index), {batch.size[1], batch.size[2]}, {batch.stride[1], batch.stride[2]}};
}

template <class T, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    bmm(Tensor<T, 3> input, Tensor<T, 3> mat2, Tensor<T, 3> output) {
  follow_previous_kernel();
  unsigned tiles = gridDim.x / unsigned(output.size[0]), batch = blockIdx.x / tiles;
  auto [rows, cols] = Corner<Tile>(output.size[2], blockIdx.x % tiles);
  auto& sums = product<T, Tile>(operand(one_of(input, batch), rows),
                                operand(transposed(one_of(mat2, batch)), cols), input.size[2]);
  store_tile(one_of(output, batch), rows, cols, sums);
}
