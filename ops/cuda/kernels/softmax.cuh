#pragma once
#include "rows.cuh"

template <int N>
__device__ float largest(Vector<float, N> x, float peak = -INF) {
  for (float value : x.element) peak = fmaxf(peak, value);
  return peak;
}

__device__ inline float weight_of(float x, float peak) {
  return fast_exp2((x - (peak == -INF ? 0 : peak)) * LOG2_E);  // -inf minus -inf is NaN.
}

// Turns each into its weight, and gives their sum.
template <int N>
__device__ float exponentiate(Vector<float, N>& x, float peak) {
  float total = 0;
  for (float& value : x.element) total += value = weight_of(value, peak);
  return total;
}
