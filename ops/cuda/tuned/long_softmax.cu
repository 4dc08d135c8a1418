#include "../kernels/softmax.cuh"
#include "hopper.cuh"

template <class T, int RANK, class Tile, int PARTS>
__global__ void __launch_bounds__(Tile::SIZE)
    long_softmax(Tensor<T, RANK> input, Tensor<T, RANK> output) {
  __shared__ float peak, total;  // Of this block's part of the row.
  follow_previous_kernel();
  Tile tile(input);
  tile.row /= PARTS;
  int64_t start = cluster_rank() * Tile::COLS;
  auto x = tile.load(input, start, -INF);
  float own_peak = tile.max(largest(x)), own_total = tile.sum(exponentiate(x, own_peak));
  if (threadIdx.x == 0) peak = own_peak, total = own_total;
  sync_cluster();

  using Lanes = RowTile<1, 8, 1, 1>;  // Adjacent lanes read one part each.
  float part_peak = -INF, part_total = 0;
  if (int part = threadIdx.x % 8; part < PARTS)
    part_peak = *in_block(&peak, part), part_total = *in_block(&total, part);
  float row_peak = Lanes::max(part_peak);
  float row_total = Lanes::sum(part_total * weight_of(part_peak, row_peak));
  sync_cluster();  // No block may end while others read it.
  tile.store(output, times(x, weight_of(own_peak, row_peak) / row_total), start);
}
