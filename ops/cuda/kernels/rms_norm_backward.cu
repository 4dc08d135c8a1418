#include "rms_norm_backward.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    rms_norm_backward(Tensor<T, RANK> input, Tensor<T, 1> weight, Tensor<T, RANK> grad_output,
                      Tensor<T, RANK> addend, Tensor<T, RANK> grad_input, Tensor<float, 2> partials,
                      float eps, bool unit_offset) {
  follow_previous_kernel();
  Tile tile(input);
  float squares = 0, products = 0;
  for (int64_t start = 0; start < tile.n; start += Tile::COLS) {
    auto x = tile.load(input, start), grad = tile.load(grad_output, start);
    squares += dot(x, x);
    products += dot(x, amplify(grad, 1, tile.load(weight, start, 1), unit_offset));
  }
  Projection projection(tile, squares, products, eps);

  for (int64_t start = 0; start < tile.n; start += Tile::COLS) {
    auto x = tile.load(input, start), grad = tile.load(grad_output, start);
    auto amplified = amplify(grad, 1, tile.load(weight, start, 1), unit_offset);
    tile.store(grad_input, plus(projection.gradient(x, amplified), tile.load(addend, start)),
               start);
    if (partials) {
      typename Tile::Floats shares = {};
      projection.add_shares(shares, x, grad);
      store_shares(tile, partials, shares, start);
    }
  }
}
