#include "../kernels/softmax.cuh"
#include "hopper.cuh"

template <class T, int RANK, class Tile, int PARTS>
__global__ void __launch_bounds__(Tile::SIZE)
    long_softmax(Tensor<T, RANK> input, Tensor<T, RANK> output) {
  __shared__ float peaks[PARTS], totals[PARTS];
  follow_previous_kernel();
  Tile tile(input);
  tile.row /= PARTS;
  int64_t start = cluster_rank() * Tile::COLS;
  auto held = tile.fetch(input, start, -INF);
  sync_cluster();  // A block must have begun before another writes to it.
  auto x = held.unpack();
  float own_peak = row_max<Tile>(largest(x)), own_total = row_sum<Tile>(exponentiate(x, own_peak));
  if (threadIdx.x < PARTS) {
    *in_block(&peaks[cluster_rank()], threadIdx.x) = own_peak;
    *in_block(&totals[cluster_rank()], threadIdx.x) = own_total;
  }
  sync_cluster();

  float peak = -INF, total = 0;
  for (int i = 0; i < PARTS; ++i) peak = fmaxf(peak, peaks[i]);
  for (int i = 0; i < PARTS; ++i) total += totals[i] * weight_of(peaks[i], peak);
  tile.store(output, times(x, weight_of(own_peak, peak) / total), start);
}
