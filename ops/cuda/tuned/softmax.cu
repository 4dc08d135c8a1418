#include "../kernels/softmax.cuh"

template <class T, int RANK, class Tile>
__global__ void __launch_bounds__(Tile::SIZE)
    softmax(Tensor<T, RANK> input, Tensor<T, RANK> output) {
  follow_previous_kernel();
  Tile tile(input);
  auto x = tile.load(input, 0, -INF);
  float total = row_sum<Tile>(exponentiate(x, row_max<Tile>(largest(x))));
  tile.store(output, times(x, 1 / total));
}
