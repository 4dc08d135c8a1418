// The instructions from sm_80 on, with the fragments' layouts of the PTX ISA.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

#include "pending.cuh"

using emulated::shared_address;

namespace emulated {

// A term of a row of `a`, or of a column of `b`. Four lanes hold each, in two registers.
template <class T>
struct Line {
  static constexpr int PACKED = 4 / sizeof(T), TERMS = 8 * PACKED;
  float terms[TERMS];

  template <class Registers>
  Line(const Registers* lanes, int line, int first, int second) {
    for (int term = 0; term < TERMS; ++term) {
      unsigned bits = lanes[4 * line + term / PACKED % 4].bits[term < TERMS / 2 ? first : second];
      if (sizeof(T) == 4) bits &= ~0x1fff;  // TF32 has 10 bits of fraction.
      terms[term] = reinterpret_cast<T*>(&bits)[term % PACKED];
    }
  }
};

struct Copy {
  void* target;
  const void* source;

  void finish() { source ? memcpy(target, source, 16) : __builtin_memset(target, 0, 16); }
};

}  // namespace emulated

template <class T>
void mma(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  using Line = emulated::Line<T>;
  struct Registers {
    unsigned bits[6];
  };
  const Registers* lanes = emulated::across_warp(Registers{a[0], a[1], a[2], a[3], b0, b1});
  int g = emulated::lane() / 4, t = emulated::lane() % 4;
  Line rows[] = {{lanes, g, 0, 2}, {lanes, g, 1, 3}};
  Line cols[] = {{lanes, 2 * t, 4, 5}, {lanes, 2 * t + 1, 4, 5}};
  for (int i = 0; i < 4; ++i)
    for (int term = 0; term < Line::TERMS; ++term)
      d[i] += rows[i / 2].terms[term] * cols[i % 2].terms[term];
}

inline unsigned to_tf32(float value) {
  return isnan(value) ? 0x7fffe000 : __float_as_uint(value) + 0x1000 & ~0x1fff;
}

template <class T>
unsigned to_pair(float first, float second) {
  return __builtin_bit_cast(unsigned, emulated::Two<T>{first, second});
}

inline float fast_exp2(float x) { return x < -126 ? 0 : exp2f(x); }

template <bool TRANSPOSE = false>
void load_matrices(unsigned (&pairs)[4], const void* row) {
  emulated::require_alignment(row, 16);
  shared_address(row);
  // By value, since a lane may run on and overwrite its row before the others have read it.
  struct Row {
    unsigned short element[8];
  };
  const Row* rows = emulated::across_warp(*static_cast<const Row*>(row));
  int g = emulated::lane() / 4, t = emulated::lane() % 4;
  for (int i = 0; i < 4; ++i) {
    auto at = [&](int col) -> unsigned {
      return TRANSPOSE ? rows[8 * i + col].element[g] : rows[8 * i + g].element[col];
    };
    pairs[i] = at(2 * t) | at(2 * t + 1) << 16;
  }
}

inline void copy_async(void* target, const void* source, bool inside = true) {
  emulated::require_alignment(target, 16);
  if (inside) emulated::require_alignment(source, 16);
  shared_address(target);
  __builtin_memset(target, -1, 16);  // It may land at any time, so nobody may still read there.
  emulated::Pending<emulated::Copy>::start({target, inside ? source : nullptr});
}

inline void commit_copies() { emulated::Pending<emulated::Copy>::commit(); }

template <int PENDING>
void wait_for_copies() {
  emulated::Pending<emulated::Copy>::wait(PENDING);
}

inline void prefetch(const void*) {}

template <int BYTES>
void load_if(bool inside, unsigned* words, const void* source) {
  if (!inside) return;
  emulated::require_alignment(source, BYTES < 16 ? BYTES : 16);
  memcpy(words, source, BYTES);
}

template <int BYTES>
void store_if(bool inside, void* target, const unsigned* words) {
  if (!inside) return;
  emulated::require_alignment(target, BYTES < 16 ? BYTES : 16);
  memcpy(target, words, BYTES);
}
