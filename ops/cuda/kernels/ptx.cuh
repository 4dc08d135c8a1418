// The instructions from sm_80 on that C++ has no words for.
//
// In a fragment, lane 4 * g + t holds, of
//   a (16 x 16): the pairs at (g, 2t), (g + 8, 2t), (g, 2t + 8) and (g + 8, 2t + 8)
//   b (16 x 8):  the pairs at (2t, g) and (2t + 8, g)
//   d (16 x 8):  (g, 2t), (g, 2t + 1), (g + 8, 2t) and (g + 8, 2t + 1)
// TF32 has half the terms, and one in each register: read t for 2t, and t + 4 for 2t + 8.
#pragma once
#include <cuda_bf16.h>
#include <cuda_fp16.h>

// The shape and the operands' types, as an instruction's name spells them.
template <class T>
struct Spelling;
template <>
struct Spelling<__half> {
  static constexpr char shape[] = "m16n8k16", types[] = "f16.f16", pair[] = "f16x2";
};
template <>
struct Spelling<__nv_bfloat16> {
  static constexpr char shape[] = "m16n8k16", types[] = "bf16.bf16", pair[] = "bf16x2";
};
template <>
struct Spelling<float> {
  static constexpr char shape[] = "m16n8k8", types[] = "tf32.tf32";
};

__device__ inline unsigned shared_address(const void* pointer) {
  return __cvta_generic_to_shared(pointer);
}

// d += a @ b
template <class T>
__device__ inline void mma(float (&d)[4], const unsigned (&a)[4], unsigned b0, unsigned b1) {
  asm("mma.sync.aligned.%10.row.col.f32.%11.f32 {%0, %1, %2, %3}, {%4, %5, %6, %7}, {%8, %9},"
      "{%0, %1, %2, %3};"
      : "+f"(d[0]), "+f"(d[1]), "+f"(d[2]), "+f"(d[3])
      : "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]), "r"(b0), "r"(b1), "C"(Spelling<T>::shape),
        "C"(Spelling<T>::types));
}

__device__ inline unsigned to_tf32(float value) {
  unsigned rounded;
  asm("cvt.rna.tf32.f32 %0, %1;" : "=r"(rounded) : "f"(value));
  return rounded;
}

// Two 16-bit elements in a register.
template <class T>
__device__ inline unsigned to_pair(float first, float second) {
  unsigned pair;
  asm("cvt.rn.%3.f32 %0, %2, %1;" : "=r"(pair) : "f"(first), "f"(second), "C"(Spelling<T>::pair));
  return pair;
}

__device__ inline float fast_exp2(float x) {
  asm("ex2.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

// Four 8 x 8 matrices of 16-bit elements. Lane 8 * i + r points at row r of matrix i, and lane
// 4 * g + t gets the pair at (g, 2t) of each matrix, or of its transpose.
template <bool TRANSPOSE = false>
__device__ inline void load_matrices(unsigned (&pairs)[4], const void* row) {
  if constexpr (TRANSPOSE)
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.trans.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(shared_address(row))
                 : "memory");
  else
    asm volatile("ldmatrix.sync.aligned.m8n8.x4.shared.b16 {%0, %1, %2, %3}, [%4];"
                 : "=r"(pairs[0]), "=r"(pairs[1]), "=r"(pairs[2]), "=r"(pairs[3])
                 : "r"(shared_address(row))
                 : "memory");
}

// A load with no branch around it. `words` stay as they are unless it is `inside`.
template <int BYTES>
__device__ inline void load_if(bool inside, unsigned* words, const void* source) {
  if constexpr (BYTES > 16) {
    load_if<16>(inside, words, source);
    load_if<BYTES - 16>(inside, words + 4, static_cast<const char*>(source) + 16);
  } else if constexpr (BYTES == 16) {
    asm volatile("{.reg .pred p; setp.ne.b32 p, %5, 0; @p ld.global.v4.b32 {%0, %1, %2, %3}, [%4];}"
                 : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3])
                 : "l"(source), "r"(int(inside))
                 : "memory");
  } else if constexpr (BYTES == 8) {
    asm volatile("{.reg .pred p; setp.ne.b32 p, %3, 0; @p ld.global.v2.b32 {%0, %1}, [%2];}"
                 : "+r"(words[0]), "+r"(words[1])
                 : "l"(source), "r"(int(inside))
                 : "memory");
  } else {
    asm volatile("{.reg .pred p; setp.ne.b32 p, %2, 0; @p ld.global.u%3 %0, [%1];}"
                 : "+r"(words[0])
                 : "l"(source), "r"(int(inside)), "n"(8 * BYTES)
                 : "memory");
  }
}

template <int BYTES>
__device__ inline void store_if(bool inside, void* target, const unsigned* words) {
  if constexpr (BYTES > 16) {
    store_if<16>(inside, target, words);
    store_if<BYTES - 16>(inside, static_cast<char*>(target) + 16, words + 4);
  } else if constexpr (BYTES == 16) {
    asm volatile(
        "{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v4.b32 [%1], {%2, %3, %4, %5};}" ::"r"(
            int(inside)),
        "l"(target), "r"(words[0]), "r"(words[1]), "r"(words[2]), "r"(words[3])
        : "memory");
  } else if constexpr (BYTES == 8) {
    asm volatile("{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.v2.b32 [%1], {%2, %3};}" ::"r"(
                     int(inside)),
                 "l"(target), "r"(words[0]), "r"(words[1])
                 : "memory");
  } else {
    asm volatile(
        "{.reg .pred p; setp.ne.b32 p, %0, 0; @p st.global.u%3 [%1], %2;}" ::"r"(int(inside)),
        "l"(target), "r"(words[0]), "n"(8 * BYTES)
        : "memory");
  }
}

// Into the L2 cache, where it cannot go stale.
__device__ inline void prefetch(const void* source) {
  asm volatile("prefetch.global.L2 [%0];" ::"l"(source));
}

// Starts to fill 16 bytes of shared memory, with zeros unless `inside`.
__device__ inline void copy_async(void* target, const void* source, bool inside = true) {
  asm volatile(
      "{.reg .pred outside; setp.eq.b32 outside, %2, 0;"
      "cp.async.cg.shared.global [%0], [%1], 16, outside;}" ::"r"(shared_address(target)),
      "l"(source), "r"(int(inside))
      : "memory");
}

__device__ inline void commit_copies() { asm volatile("cp.async.commit_group;" ::: "memory"); }

// Until all of this thread's groups of copies have landed, but for the last PENDING.
template <int PENDING>
__device__ inline void wait_for_copies() {
  asm volatile("cp.async.wait_group %0;" ::"n"(PENDING) : "memory");
}
