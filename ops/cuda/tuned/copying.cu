#include "../kernels/common.cuh"

// A thread fills 16 bytes of `target`, whose rows are padded to whole vectors.
template <class T>
__device__ void copy_vector(const Tensor<T, 4>& source, const Tensor<T, 4>& target) {
  constexpr int WIDTH = 16 / sizeof(T);
  unsigned height = source.size[1], width = source.size[2], length = source.size[3];
  unsigned vectors = (length + WIDTH - 1) / WIDTH;
  // Adjacent threads follow the source's memory, but two always fill a sector of the target.
  unsigned span = source.stride[3] == 1 ? vectors : 2, spans = (vectors + span - 1) / span;
  unsigned index = blockIdx.x * blockDim.x + threadIdx.x, spot = index / span;
  unsigned x = spot % width, y = spot / width % height, part = spot / (width * height);
  unsigned batch = part / spans, first = (part % spans * span + index % span) * WIDTH;
  if (batch >= source.size[0] || first >= length) return;
  Vector<T> values;
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) values[i] = source(batch, y, x, min(first + i, length - 1));
  store(&target(batch, y, x, first), values);
}

// Both operands of a product at once, since a launch costs as much as a small copy.
template <class T>
__global__ void copy(Tensor<T, 4> source, Tensor<T, 4> target, Tensor<T, 4> other_source,
                     Tensor<T, 4> other_target) {
  follow_previous_kernel();
  blockIdx.y ? copy_vector(other_source, other_target) : copy_vector(source, target);
}
