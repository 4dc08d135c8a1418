// What NVRTC gives every kernel unasked. It uses no standard header, which keeps g++ quick.
#pragma once

#include "emulated.h"

#define __global__
#define __device__
#define __host__
#define __forceinline__ inline
#define __noinline__
#define __grid_constant__
#define __launch_bounds__(...)
#define __shared__ static thread_local
#define __align__(bytes) __attribute__((aligned(bytes)))

using size_t = unsigned long;
constexpr int warpSize = 32;

namespace emulated {
alignas(1024) static thread_local char dynamic_shared[MOST_SHARED_BYTES];

template <class T>
struct alignas(2 * sizeof(T)) Two {
  T x, y;
};
template <class T>
struct alignas(4 * sizeof(T)) Four {
  T x, y, z, w;
};
}  // namespace emulated

using int2 = emulated::Two<int>;
using uint2 = emulated::Two<unsigned>;
using float2 = emulated::Two<float>;
using int4 = emulated::Four<int>;
using uint4 = emulated::Four<unsigned>;
using float4 = emulated::Four<float>;
inline int2 make_int2(int x, int y) { return {x, y}; }
inline float2 make_float2(float x, float y) { return {x, y}; }
inline uint4 make_uint4(unsigned x, unsigned y, unsigned z, unsigned w) { return {x, y, z, w}; }
inline float4 make_float4(float x, float y, float z, float w) { return {x, y, z, w}; }

extern "C" {
float expf(float), exp2f(float), logf(float), log2f(float), sqrtf(float), tanhf(float), erff(float);
float erfcf(float), fabsf(float), floorf(float), fmaxf(float, float), fminf(float, float);
float copysignf(float, float), fmaf(float, float, float);
int abs(int), printf(const char*, ...);
void* memcpy(void*, const void*, size_t);
}
inline bool isnan(float x) { return __builtin_isnan(x); }
inline bool isinf(float x) { return __builtin_isinf(x); }
inline float rsqrtf(float x) { return 1 / sqrtf(x); }
inline float __expf(float x) { return expf(x); }
inline float __logf(float x) { return logf(x); }
inline float __log2f(float x) { return log2f(x); }
inline float __frcp_rn(float x) { return 1 / x; }
inline float __fmul_rn(float x, float y) { return x * y; }
inline float __fadd_rn(float x, float y) { return x + y; }
inline float __fdividef(float x, float y) { return fabsf(y) > 0x1p126f ? x * 0 : x / y; }
inline float __int_as_float(int x) { return __builtin_bit_cast(float, x); }
inline float __uint_as_float(unsigned x) { return __builtin_bit_cast(float, x); }
inline int __float_as_int(float x) { return __builtin_bit_cast(int, x); }
inline unsigned __float_as_uint(float x) { return __builtin_bit_cast(unsigned, x); }
inline unsigned __umulhi(unsigned x, unsigned y) { return size_t(x) * y >> 32; }
inline unsigned __byte_perm(unsigned x, unsigned y, unsigned places) {
  size_t both = size_t(y) << 32 | x;
  unsigned bytes = 0;
  for (int i = 0; i < 4; ++i) bytes |= (both >> 8 * (places >> 4 * i & 7) & 255) << 8 * i;
  return bytes;
}
inline int __popc(unsigned x) { return __builtin_popcount(x); }
inline int __ffs(int x) { return __builtin_ffs(x); }
inline int __clz(int x) { return x ? __builtin_clz(x) : 32; }
auto min(auto x, auto y) { return y < x || x != x ? y : x; }
auto max(auto x, auto y) { return y > x || x != x ? y : x; }

auto __ldg(const auto* from) { return *from; }
auto __ldcg(const auto* from) { return *from; }
auto __ldcs(const auto* from) { return *from; }
void __stcg(auto* to, auto value) { *to = value; }
void __stcs(auto* to, auto value) { *to = value; }
inline size_t __cvta_generic_to_shared(const void* at) { return emulated::shared_address(at); }
inline void* __cvta_shared_to_generic(size_t at) { return emulated::shared_pointer(at); }

inline void __trap() { emulated::fail("a trap"); }
inline void __threadfence() {}
inline void __syncthreads() { emulated::sync(0, 0); }
inline void __syncwarp(unsigned mask = ~0u) { emulated::across_warp(0, mask); }

inline int __syncthreads_count(int predicate) {
  __shared__ int count;
  __syncthreads();
  count = 0;
  __syncthreads();
  count += predicate != 0;
  __syncthreads();
  return count;
}
inline int __syncthreads_or(int predicate) { return __syncthreads_count(predicate) > 0; }
inline int __syncthreads_and(int predicate) { return !__syncthreads_or(!predicate); }

auto __shfl_sync(unsigned mask, auto value, int source, int width = 32) {
  return emulated::across_warp(value,
                               mask)[emulated::lane() / width * width + (source & width - 1)];
}
auto __shfl_xor_sync(unsigned mask, auto value, int bits, int width = 32) {
  int lane = emulated::lane(), source = lane ^ bits;
  return emulated::across_warp(value, mask)[source / width > lane / width ? lane : source];
}
auto __shfl_down_sync(unsigned mask, auto value, int by, int width = 32) {
  int lane = emulated::lane();
  return emulated::across_warp(value, mask)[lane % width + by < width ? lane + by : lane];
}
auto __shfl_up_sync(unsigned mask, auto value, int by, int width = 32) {
  int lane = emulated::lane();
  return emulated::across_warp(value, mask)[lane % width >= by ? lane - by : lane];
}
inline unsigned __ballot_sync(unsigned mask, int predicate) {
  const int* all = emulated::across_warp(predicate, mask);
  unsigned bits = 0;
  for (int lane = 0; lane < 32; ++lane) bits |= unsigned(all[lane] != 0) << lane;
  return bits & mask;
}
inline int __any_sync(unsigned mask, int predicate) { return __ballot_sync(mask, predicate) != 0; }
inline int __all_sync(unsigned mask, int predicate) { return !__any_sync(mask, !predicate); }

// Only one thread runs at a time.
template <class T>
T atomicExch(T* at, auto value) {
  T old = *at;
  *at = value;
  return old;
}
auto atomicAdd(auto* at, auto value) { return atomicExch(at, *at + value); }
auto atomicOr(auto* at, auto value) { return atomicExch(at, *at | value); }
auto atomicMin(auto* at, auto value) { return atomicExch(at, min(*at, value)); }
auto atomicMax(auto* at, auto value) { return atomicExch(at, max(*at, value)); }
auto atomicInc(auto* at, auto last) { return atomicExch(at, *at >= last ? 0 : *at + 1); }
auto atomicCAS(auto* at, auto old, auto value) { return atomicExch(at, *at == old ? value : *at); }
