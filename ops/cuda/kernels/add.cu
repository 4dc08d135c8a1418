#include "common.cuh"

template <class T, class Other, int RANK, int WIDTH, int THREADS, int STEPS>
__global__ void __launch_bounds__(THREADS)
    add(Tensor<T, RANK> input, Tensor<Other, RANK> other, Tensor<T, RANK> output, int64_t n) {
  follow_previous_kernel();
  int64_t first = (int64_t(blockIdx.x) * STEPS * THREADS + threadIdx.x) * WIDTH;
  Vector<T, WIDTH> x[STEPS];
  Vector<Other, WIDTH> y[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    if (int64_t index = first + step * THREADS * WIDTH; index < n) {
      x[step] = load<WIDTH>(&input.flat(index));
      y[step] = load<WIDTH>(&other.flat(index));
    }
  }
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    if (int64_t index = first + step * THREADS * WIDTH; index < n) {
      for (int i = 0; i < WIDTH; ++i) x[step][i] = float(x[step][i]) + float(y[step][i]);
      store(&output.flat(index), x[step]);
    }
  }
}
