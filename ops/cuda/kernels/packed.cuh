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
    for (unsigned& word : words) word = filled(T(each));
  }

  __device__ Packed(Floats values) {
#pragma unroll
    for (int i = 0; i < STEPS * WORDS; ++i) {
      if constexpr (sizeof(T) == 4)
        words[i] = __float_as_uint(values[i]);
      else
        words[i] = to_pair<T>(values[i * PER_WORD], values[(i + 1) * PER_WORD - 1]);
    }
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
  __device__ static unsigned filled(float x) { return __float_as_uint(x); }
  __device__ static unsigned filled(half x) { return __half_as_ushort(x) * 0x10001u; }
  __device__ static unsigned filled(nv_bfloat16 x) { return __bfloat16_as_ushort(x) * 0x10001u; }

  __device__ static float element(float, unsigned word, int) { return __uint_as_float(word); }
  __device__ static float element(half, unsigned word, int i) {
    return __ushort_as_half(word >> 16 * i);
  }
  __device__ static float element(nv_bfloat16, unsigned word, int i) {
    return __uint_as_float(i ? word & 0xffff0000 : word << 16);
  }
};
