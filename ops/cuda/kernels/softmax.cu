#include "softmax.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    softmax(Tensor<T, RANK> input, Tensor<T, RANK> output) {
  follow_previous_kernel();
  Tile tile(input);
  float peak = -INF, total = 0;  // Of this thread's columns.
  for (int64_t start = 0; start < tile.n; start += Tile::COLS) {
    auto x = tile.load(input, start, -INF);
    float new_peak = largest(x, peak);
    total = total * weight_of(peak, new_peak) + exponentiate(x, new_peak);
    peak = new_peak;
  }
  float row_peak = row_max<Tile>(peak);
  float scale = 1 / row_sum<Tile>(total * weight_of(peak, row_peak));

  for (int64_t start = 0; start < tile.n; start += Tile::COLS) {
    auto x = tile.load(input, start);
    exponentiate(x, row_peak);
    tile.store(output, times(x, scale), start);
  }
}
