#include "common.cuh"

// An activation is gate * sigmoid(logit), since 1 + tanh(u) is 2 * sigmoid(2 * u).
template <bool GELU>
__device__ float activate(float gate) {
  float logit = GELU ? 1.5957691216f * gate * (1 + 0.044715f * gate * gate) : gate;
  return __fdividef(gate, 1 + __expf(-logit));
}

template <class T, int RANK, bool GELU, int WIDTH, int THREADS, int STEPS>
__global__ void __launch_bounds__(THREADS)
    swiglu(Tensor<T, RANK> a, Tensor<T, RANK> b, Tensor<T, RANK> output, int64_t n) {
  follow_previous_kernel();
  int64_t first = (int64_t(blockIdx.x) * STEPS * THREADS + threadIdx.x) * WIDTH;
  Vector<T, WIDTH> x[STEPS], gate[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    if (int64_t index = first + step * THREADS * WIDTH; index < n) {
      x[step] = load<WIDTH>(&a.flat(index));
      gate[step] = load<WIDTH>(&b.flat(index));
    }
  }
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    if (int64_t index = first + step * THREADS * WIDTH; index < n) {
      auto y = cast<float>(x[step]);
      for (int i = 0; i < WIDTH; ++i) y[i] *= activate<GELU>(gate[step][i]);
      store(&output.flat(index), cast<T>(y));
    }
  }
}
