#include "poly_norm.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    poly_norm(Tensor<T, RANK> input, Tensor<T, 1> weight, Tensor<T, 1> bias, Tensor<T, RANK> output,
              float eps) {
  follow_previous_kernel();
  Tile tile(input);
  Powers weights = load_weights(weight, bias(0)), squares = {};
  for (int64_t start = 0; start < tile.n; start += Tile::COLS)
    add_squares(squares, tile.load(input, start));
  Powers a = normalized(weights, row_sums<Tile>(squares), tile.n, eps);

  for (int64_t start = 0; start < tile.n; start += Tile::COLS)
    tile.store(output, polynomial(a, tile.load(input, start)), start);
}
