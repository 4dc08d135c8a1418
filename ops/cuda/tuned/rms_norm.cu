#include "../kernels/rms_norm.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    rms_norm(Tensor<T, RANK> input, Tensor<T, 1> weight, Tensor<T, RANK> output, float eps,
             bool unit_offset) {
  follow_previous_kernel();
  Tile tile(input);
  auto gain = tile.fetch(weight, 0, 1);
  auto x = tile.load(input);
  float scale = rsqrtf(row_sum<Tile>(dot(x, x)) / tile.n + eps);
  tile.store(output, amplify(x, scale, gain.unpack(), unit_offset));
}
