#include "rotation.cuh"

// The input and the output are (B, S, H, D/2, 2). A thread turns STEPS heads by the same angles.
template <class T, class Sin, class Cos, int WIDTH, bool INTERLEAVED, int THREADS, int STEPS>
__global__ void __launch_bounds__(THREADS)
    rotary_position_embedding(Tensor<T, 5> input, Tensor<Sin, 4> sin, Tensor<Cos, 4> cos,
                              Tensor<T, 5> output) {
  int64_t index = int64_t(blockIdx.x) * THREADS + threadIdx.x;
  int64_t heads = input.size[2], spacing = (heads + STEPS - 1) / STEPS;
  int64_t pair = peel(index, input.size[3] / WIDTH) * WIDTH, first = peel(index, spacing);
  int64_t token = peel(index, input.size[1]), batch = index;
  follow_previous_kernel();
  if (batch >= input.size[0]) return;

  Pairs<T, WIDTH, INTERLEAVED> x[STEPS];
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    int64_t head = first + step * spacing;
    x[step].load(head < heads, &input(batch, token, head, pair), input.stride[4]);
  }
  auto sine = cast<float>(load<WIDTH>(&sin(batch, token, 0, pair)));
  auto cosine = cast<float>(load<WIDTH>(&cos(batch, token, 0, pair)));
#pragma unroll
  for (int step = 0; step < STEPS; ++step) {
    x[step].rotate(sine, cosine);
    int64_t head = first + step * spacing;
    x[step].store(head < heads, &output(batch, token, head, pair), output.stride[4]);
  }
}
