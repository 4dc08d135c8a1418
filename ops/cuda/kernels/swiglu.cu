#include "packed.cuh"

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
  Packed<T, WIDTH> x[STEPS], gate[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    int64_t index = first + step * THREADS * WIDTH;
    x[step].load(index < n, &a.flat(index));
    gate[step].load(index < n, &b.flat(index));
  }
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    auto y = x[step].unpack(), gates = gate[step].unpack();
    for (int i = 0; i < WIDTH; ++i) y[i] *= activate<GELU>(gates[i]);
    int64_t index = first + step * THREADS * WIDTH;
    Packed<T, WIDTH>(y).store(index < n, &output.flat(index));
  }
}
