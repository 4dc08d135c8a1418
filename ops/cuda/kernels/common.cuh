// The element types, and tensors as the runtime passes them.
#pragma once

#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "dependent_launch.cuh"

// NVRTC has no standard headers.
using int64_t = long;
using uint64_t = unsigned long;

constexpr float INF = __builtin_bit_cast(float, 0x7f800000), LOG2_E = 1.44269504f;

// Takes the innermost coordinate off a flat index.
__device__ inline int64_t peel(int64_t& index, int64_t size) {
  int64_t coordinate = index % size;
  index /= size;
  return coordinate;
}

// An absent one has no data. Strides are in elements.
template <class T, int RANK>
struct Tensor {
  T* data;
  int64_t size[RANK], stride[RANK];

  __device__ explicit operator bool() const { return data; }

  // The element at these indices. Those that are left out at the end are 0.
  template <class... Index>
  __device__ T& operator()(Index... index) const {
    int64_t offset = 0;
    int dim = 0;
    ((offset += index * stride[dim++]), ...);
    return data[offset];
  }

  // The element that `index` counts, in row-major order, over the first DIMS dimensions.
  template <int DIMS = RANK>
  __device__ T& flat(int64_t index) const {
    int64_t offset = 0;
#pragma unroll
    for (int dim = DIMS - 1; dim > 0; --dim) offset += peel(index, size[dim]) * stride[dim];
    return data[offset + index * stride[0]];
  }
};

// N adjacent elements that move together, in accesses of up to 128 bits.
template <class T, int N = 16 / sizeof(T)>
struct alignas(N * sizeof(T) < 16 ? N * sizeof(T) : 16) Vector {
  T element[N];

  __device__ T& operator[](int i) { return element[i]; }
  __device__ const T& operator[](int i) const { return element[i]; }
};

template <int N, class T>
__device__ Vector<T, N> load(const T* from) {
  return *reinterpret_cast<const Vector<T, N>*>(from);
}

template <class T, int N>
__device__ void store(T* to, Vector<T, N> values) {
  *reinterpret_cast<Vector<T, N>*>(to) = values;
}

template <class To, class From, int N>
__device__ Vector<To, N> cast(Vector<From, N> from) {
  Vector<To, N> to;
#pragma unroll
  for (int i = 0; i < N; ++i) to[i] = To(float(from[i]));
  return to;
}

// What the copy engine knows of a tensor. A kernel takes it as a `const __grid_constant__`.
struct alignas(64) TensorMap {
  uint64_t opaque[16];
};
