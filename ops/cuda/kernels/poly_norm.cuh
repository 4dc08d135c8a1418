#pragma once
#include "rows.cuh"

// Place p holds what belongs to x ** p.
using Powers = Vector<float, 4>;

template <int N>
__device__ void add_squares(Powers& squares, Vector<float, N> values) {
#pragma unroll
  for (float x : values.element) {
    float square = x * x, cube = square * x;
    squares[1] += square, squares[2] += square * square, squares[3] += cube * cube;
  }
}

template <class T>
__device__ Powers load_weights(Tensor<T, 1> weight, float bias = 0) {
  return {bias, weight(2), weight(1), weight(0)};
}

__device__ inline Powers normalized(Powers weights, Powers squares, float n, float eps) {
  for (int p = 1; p <= 3; ++p) weights[p] *= rsqrtf(squares[p] / n + eps);
  return weights;
}

template <int N>
__device__ Vector<float, N> polynomial(Powers a, Vector<float, N> values) {
#pragma unroll
  for (float& x : values.element) x = ((a[3] * x + a[2]) * x + a[1]) * x + a[0];
  return values;
}
