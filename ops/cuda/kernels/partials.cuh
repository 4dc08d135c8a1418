// What a query has gathered from some of its keys, before the division by `total`.
#pragma once
#include "softmax.cuh"

template <int D>
struct alignas(32) Partial {
  Vector<float, D> sums;
  float peak, total;

  // A query that sees no key gives zeros.
  __device__ Vector<float, D> result() const { return times(sums, total == 0 ? 0 : 1 / total); }
};

// WIDTH features of what the parts have gathered together.
template <int WIDTH, int D, int PARTS>
__device__ Partial<WIDTH> merge(const Partial<D> (&parts)[PARTS], int feature) {
  Partial<WIDTH> all = {{}, -INF, 0};
#pragma unroll
  for (auto& part : parts) all.peak = fmaxf(all.peak, part.peak);
#pragma unroll
  for (auto& part : parts) {
    float weight = weight_of(part.peak, all.peak);
    all.sums = plus(all.sums, times(load<WIDTH>(&part.sums[feature]), weight));
    all.total += weight * part.total;
  }
  return all;
}
