#include "../kernels/gathering.cuh"
#include "../kernels/neurons.cuh"
#include "vector.cuh"

template <class T, class Index, Activation ACTIVATION, class Tile>
__global__ void __launch_bounds__(32 * Tile::WARPS, 1)
    gather_matmul_col(Tensor<T, 2> input, Tensor<T, 2> weight, Tensor<Index, 1> index,
                      Tensor<T, 1> bias, Tensor<T, 2> output) {
  follow_previous_kernel();
  const T* weights[Tile::N / 8];
#pragma unroll
  for (int j = 0; j < Tile::N / 8; ++j) {
    uint64_t neuron = Listed<Index>{index}(Tile::col(j));
    weights[j] = neuron < weight.size[0] ? &weight(neuron) : nullptr;
    if (threadIdx.x < 32 && neuron < bias.size[0]) prefetch(&bias(neuron));
  }
  stream_product<T, Tile>(input, weights, output, [&](float sum, int64_t, int64_t col) {
    return fire<ACTIVATION>(sum, bias, index(col));
  });
}
