#include "../kernels/rms_norm.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    fused_add_rms_norm(Tensor<T, RANK> input, Tensor<T, RANK> residual, Tensor<T, 1> weight,
                       Tensor<T, RANK> output, Tensor<T, RANK> total, float eps, bool unit_offset) {
  Tile tile(input);
  let_next_kernel_start();
  // In a decoding step only the weight is not in the L2 cache yet.
  if (weight && tile.row == 0 && tile.col(0) < tile.n) prefetch(tile.at(weight, 0, 0));
  wait_for_previous_kernel();
  auto gain = tile.fetch(weight, 0, 1);
  auto x = plus(tile.load(input), tile.load(residual));
  tile.store(total, x);
  float scale = rsqrtf(row_sum<Tile>(dot(x, x)) / tile.n + eps);
  tile.store(output, amplify(x, scale, gain.unpack(), unit_offset));
}
