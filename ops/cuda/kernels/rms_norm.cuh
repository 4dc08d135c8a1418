#pragma once
#include "rows.cuh"

template <int N>
__device__ float dot(Vector<float, N> a, Vector<float, N> b) {
  float sum = 0;
  for (int i = 0; i < N; ++i) sum += a[i] * b[i];
  return sum;
}

template <int N>
__device__ Vector<float, N> amplify(Vector<float, N> x, float scale, Vector<float, N> weight,
                                    bool unit_offset) {
  for (int i = 0; i < N; ++i) x[i] *= scale * (weight[i] + unit_offset);
  return x;
}
