#include "../kernels/poly_norm.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    poly_norm(Tensor<T, RANK> input, Tensor<T, 1> weight, Tensor<T, 1> bias, Tensor<T, RANK> output,
              float eps) {
  follow_previous_kernel();
  Tile tile(input);
  auto x = tile.load(input);
  Powers weights = load_weights(weight, bias(0)), squares = {};
  add_squares(squares, x);
  tile.store(output, polynomial(normalized(weights, row_sums<Tile>(squares), tile.n, eps), x));
}
