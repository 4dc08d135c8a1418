#include "../kernels/rms_norm_backward.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    rms_norm_backward(Tensor<T, RANK> input, Tensor<T, 1> weight, Tensor<T, RANK> grad_output,
                      Tensor<T, RANK> addend, Tensor<T, RANK> grad_input, Tensor<float, 2> partials,
                      float eps, bool unit_offset) {
  follow_previous_kernel();
  Tile next(input);
  auto next_x = next.fetch(input), next_grad = next.fetch(grad_output);
  auto next_addend = next.fetch(addend), gain = next.fetch(weight, 0, 1);
  typename Tile::Floats shares = {};
  while (next.row - threadIdx.y < next.m) {
    Tile tile = next;
    auto x = next_x.unpack(), grad = next_grad.unpack();
    auto passed = next_addend;
    next.row += int64_t(gridDim.x) * Tile::ROWS;
    next_x = next.fetch(input), next_grad = next.fetch(grad_output),
    next_addend = next.fetch(addend);

    auto amplified = amplify(grad, 1, gain.unpack(), unit_offset);
    Projection projection(tile, dot(x, x), dot(x, amplified), eps);
    projection.add_shares(shares, x, grad);
    tile.store(grad_input, plus(projection.gradient(x, amplified), passed.unpack()));
    __syncthreads();
  }
  if (partials) store_shares(next, partials, shares);
}
