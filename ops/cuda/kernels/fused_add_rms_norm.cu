#include "rms_norm.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    fused_add_rms_norm(Tensor<T, RANK> input, Tensor<T, RANK> residual, Tensor<T, 1> weight,
                       Tensor<T, RANK> output, Tensor<T, RANK> total, float eps, bool unit_offset) {
  follow_previous_kernel();
  Tile tile(input);
  float squares = 0;
  for (int64_t start = 0; start < tile.n; start += Tile::COLS) {
    auto x = plus(tile.load(input, start), tile.load(residual, start));
    tile.store(total, x, start);
    squares += dot(x, x);
  }
  float scale = rsqrtf(row_sum<Tile>(squares) / tile.n + eps);

  for (int64_t start = 0; start < tile.n; start += Tile::COLS) {
    auto x = plus(tile.load(input, start), tile.load(residual, start));
    tile.store(output, amplify(x, scale, tile.load(weight, start, 1), unit_offset), start);
  }
}
