#include "common.cuh"

template <class T, int RANK, int WIDTH, int THREADS, int STEPS>
__global__ void __launch_bounds__(THREADS)
    silu(Tensor<T, RANK> input, Tensor<T, RANK> output, int64_t n) {
  follow_previous_kernel();
  int64_t first = (int64_t(blockIdx.x) * STEPS * THREADS + threadIdx.x) * WIDTH;
  Vector<T, WIDTH> loaded[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    if (int64_t index = first + step * THREADS * WIDTH; index < n)
      loaded[step] = load<WIDTH>(&input.flat(index));
  }
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    if (int64_t index = first + step * THREADS * WIDTH; index < n) {
      auto x = cast<float>(loaded[step]);
      for (int i = 0; i < WIDTH; ++i) x[i] = __fdividef(x[i], 1 + __expf(-x[i]));
      store(&output.flat(index), cast<T>(x));
    }
  }
}
