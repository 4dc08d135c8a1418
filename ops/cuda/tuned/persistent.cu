#include "persistent.cuh"

// Without `output_map`, the result goes to `output` element by element.
template <class T, class Tile, int ADDEND_WIDTH, bool MAPPED>
__global__ void __launch_bounds__(Tile::THREADS, 1)
    persistent(const __grid_constant__ TensorMap input, const __grid_constant__ TensorMap mat2,
               const __grid_constant__ TensorMap output_map, Tensor<T, 3> output,
               Tensor<T, 2> addend, int k, float beta, float alpha) {
  prepare<T, Tile>(input, mat2);
  follow_previous_kernel();
  int batches = output.size[0], m = output.size[1], n = output.size[2];
  Dense<Tile> product{input, mat2, batches, m, n, (k + PANEL - 1) / PANEL};
  Addend<T, ADDEND_WIDTH> extra{addend, beta, alpha};
  if constexpr (MAPPED)
    multiply_tiles<T, Tile>(product, Staged<T>{output_map}, extra);
  else
    multiply_tiles<T, Tile>(product, Scattered<T>{output}, extra);
}
