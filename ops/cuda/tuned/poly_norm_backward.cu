#include "../kernels/poly_norm_backward.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    poly_norm_backward(Tensor<T, RANK> input, Tensor<T, 1> weight, Tensor<T, RANK> grad_output,
                       Tensor<T, RANK> grad_input, Tensor<float, 2> by_row, float eps) {
  follow_previous_kernel();
  Tile tile(input);
  auto x = tile.load(input), grad = tile.load(grad_output);
  Powers weights = load_weights(weight), squares = {}, moments = {};
  add_squares(squares, x);
  add_moments(moments, x, grad);
  Terms terms(tile, weights, squares, moments, by_row, eps);
  tile.store(grad_input, terms.gradient(x, grad));
}
