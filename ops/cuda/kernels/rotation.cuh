#pragma once
#include "packed.cuh"

// WIDTH pairs of features. Those that are not INTERLEAVED have their two members `apart`.
template <class T, int WIDTH, bool INTERLEAVED>
struct Pairs {
  static constexpr int PIECES = INTERLEAVED ? 1 : 2;
  Packed<T, 2 * WIDTH / PIECES, PIECES> features;

  __device__ void load(bool inside, const T* from, int64_t apart) {
    for (int i = 0; i < PIECES; ++i) features.load(inside, from + i * apart, i);
  }

  __device__ void store(bool inside, T* to, int64_t apart) const {
    for (int i = 0; i < PIECES; ++i) features.store(inside, to + i * apart, i);
  }

  __device__ void rotate(Vector<float, WIDTH> sin, Vector<float, WIDTH> cos) {
    auto values = features.unpack();
    for (int i = 0; i < WIDTH; ++i) {
      int first = INTERLEAVED ? 2 * i : i, second = first + (INTERLEAVED ? 1 : WIDTH);
      float x = values[first], y = values[second];
      values[first] = x * cos[i] - y * sin[i];
      values[second] = x * sin[i] + y * cos[i];
    }
    features = values;
  }
};
