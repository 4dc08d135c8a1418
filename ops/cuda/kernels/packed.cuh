// Elements as memory holds them. After `if (inside) x = *from`, the compiler would take the 16-bit
// elements apart inside the branch, and so wait for each load before it starts the next.
#pragma once
#include "common.cuh"
#include "ptx.cuh"

// STEPS vectors of WIDTH elements.
template <class T, int WIDTH, int STEPS = 1>
struct Packed {
  static constexpr int BYTES = WIDTH * sizeof(T), WORDS = (BYTES + 3) / 4, PER_WORD = WIDTH / WORDS;
  using Floats = Vector<float, STEPS * WIDTH>;

  unsigned words[STEPS * WORDS];

  __device__ Packed(float each = 0) {
    for (unsigned& word : words) word = pack(each, each);
  }

  __device__ Packed(Floats values) {
#pragma unroll
    for (int i = 0; i < STEPS * WORDS; ++i)
      words[i] = pack(values[i * PER_WORD], values[(i + 1) * PER_WORD - 1]);
  }

  __device__ Floats unpack() const {
    Floats values;
#pragma unroll
    for (int i = 0; i < STEPS * WIDTH; ++i)
      values[i] = element(T(), words[i / PER_WORD], i % PER_WORD);
    return values;
  }

  __device__ void load(bool inside, const T* from, int step = 0) {
    load_if<BYTES>(inside, words + step * WORDS, from);
  }

  __device__ void store(bool inside, T* to, int step = 0) const {
    store_if<BYTES>(inside, to, words + step * WORDS);
  }

 private:
  __device__ static unsigned pack(float first, float last) {
    if constexpr (sizeof(T) == 4)
      return __float_as_uint(first);
    else
      return to_pair<T>(first, last);
  }

  __device__ static float element(float, unsigned word, int) { return __uint_as_float(word); }
  __device__ static float element(half, unsigned word, int i) {
    return __ushort_as_half(word >> 16 * i);
  }
  __device__ static float element(nv_bfloat16, unsigned word, int i) {
    return __uint_as_float(i ? word & 0xffff0000 : word << 16);
  }
};
