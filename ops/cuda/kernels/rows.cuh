// For kernels that give each block some rows of tensors with any strides.
#pragma once
#include "packed.cuh"
#include "reductions.cuh"

// A block has (THREADS, ROWS) threads. Each holds STEPS vectors of WIDTH elements of one row.
template <int WIDTH, int THREADS_, int STEPS, int ROWS_>
struct RowTile {
  static constexpr int THREADS = THREADS_, ROWS = ROWS_, SIZE = THREADS * ROWS;
  static constexpr int HELD = STEPS * WIDTH, COLS = THREADS * HELD;
  using Floats = Vector<float, HELD>;

  int64_t row = int64_t(blockIdx.x) * ROWS + threadIdx.y, m = 1, n;

  template <class T, int RANK>
  __device__ explicit RowTile(const Tensor<T, RANK>& like) : n(like.size[RANK - 1]) {
    for (int dim = 0; dim < RANK - 1; ++dim) m *= like.size[dim];
  }

  __device__ static int col(int step) { return (step * THREADS + threadIdx.x) * WIDTH; }

  // How many of the columns from `start` on are inside.
  __device__ int left(int64_t start) const { return row < m ? min(n - start, int64_t(COLS)) : 0; }

  // A tensor of rank 1 is the same in each row.
  template <class T, int RANK>
  __device__ T* at(const Tensor<T, RANK>& tensor, int64_t start, int step) const {
    bool has_rows = RANK == 2 || (RANK > 2 && tensor);
    T* first = has_rows ? &tensor.template flat<RANK - 1>(row) : tensor.data;
    int64_t stride = WIDTH > 1 ? 1 : tensor.stride[RANK - 1];
    return first + (start + col(0)) * stride + step * THREADS * WIDTH * stride;
  }

  // The columns from `start` on. `other` stands for what is outside, and for an absent tensor.
  template <class T, int RANK>
  __device__ Packed<T, WIDTH, STEPS> fetch(const Tensor<T, RANK>& tensor, int64_t start = 0,
                                           float other = 0) const {
    Packed<T, WIDTH, STEPS> values = other;
    int end = tensor ? left(start) : 0;
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
      values.load(col(step) < end, at(tensor, start, step), step);
    return values;
  }

  template <class T, int RANK>
  __device__ Floats load(const Tensor<T, RANK>& tensor, int64_t start = 0, float other = 0) const {
    return fetch(tensor, start, other).unpack();
  }

  template <class T, int RANK>
  __device__ void store(const Tensor<T, RANK>& tensor, Floats values, int64_t start = 0) const {
    Packed<T, WIDTH, STEPS> packed = values;
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
      packed.store(col(step) < left(start), at(tensor, start, step), step);
  }
};
