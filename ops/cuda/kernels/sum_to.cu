#include "rows.cuh"

// Each sum is a row of `input`.
template <class T, class Sum, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    sum_rows(Tensor<T, RANK> input, Sum* output, float scale) {
  follow_previous_kernel();
  Tile tile(input);
  typename Tile::Floats totals = {};
  for (int64_t start = 0; start < tile.n; start += Tile::COLS)
    totals = plus(totals, tile.load(input, start));
  float total = 0;
  for (float part : totals.element) total += part;
  total = row_sum<Tile>(total);
  if (threadIdx.x == 0 && tile.row < tile.m) output[tile.row] = scale * total;
}

// Each sum is a column, so that adjacent threads take adjacent sums, DEPTH terms at once.
template <class T, class Sum, class Tile, int DEPTH>
__global__ void __launch_bounds__(Tile::SIZE, 1)
    sum_columns(Tensor<T, 2> input, Tensor<Sum, 1> output, float scale) {
  follow_previous_kernel();
  Tile tile(input);
  int64_t start = int64_t(blockIdx.x) * Tile::COLS;
  typename Tile::Floats totals = {};
  for (tile.row = threadIdx.y; tile.row < tile.m;) {
    decltype(tile.fetch(input)) terms[DEPTH];
#pragma unroll
    for (int i = 0; i < DEPTH; ++i, tile.row += Tile::ROWS) terms[i] = tile.fetch(input, start);
#pragma unroll
    for (auto& term : terms) totals = plus(totals, term.unpack());
  }
  totals = times(column_sums<Tile>(totals), scale);
  tile.row = 0;
  if (threadIdx.y == 0) tile.store(output, totals, start);
}
