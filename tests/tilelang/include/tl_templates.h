// What TileLang's generated source takes from its own headers, short of Hopper's bulk instructions.
#pragma once
#include "../../cuda/include/device.h"
#include "../../cuda/stand_ins/ptx.cuh"

#define CUDART_INF_F __builtin_inff()
#define CUDART_NAN_F __builtin_nanf("")

using uchar = unsigned char;
using ushort = unsigned short;
using uint = unsigned;
using uint8_t = uchar;
using uint32_t = uint;
using int64_t = long;
using uint64_t = unsigned long;
using half_t = half;
using bfloat16_t = nv_bfloat16;
using tfloat32_t = float;
using ushort2 = emulated::Two<ushort>;
using ushort4 = emulated::Four<ushort>;
using longlong2 = emulated::Two<long>;
struct uint1 {
  unsigned x;
};

inline uint1 make_uint1(uint x) { return {x}; }
inline uint2 make_uint2(uint x, uint y) { return {x, y}; }
inline int4 make_int4(int x, int y, int z, int w) { return {x, y, z, w}; }
inline ushort2 make_ushort2(ushort x, ushort y) { return {x, y}; }
inline ushort4 make_ushort4(ushort x, ushort y, ushort z, ushort w) { return {x, y, z, w}; }
inline longlong2 make_longlong2(long x, long y) { return {x, y}; }
inline uint __pack_half2(half x, half y) { return to_pair<half>(x, y); }
inline uint __pack_nv_bfloat162(float x, float y) { return to_pair<nv_bfloat16>(x, y); }
inline void cudaTriggerProgrammaticLaunchCompletion() {}
inline void cudaGridDependencySynchronize() {}

namespace tl {

template <class Pair>
Pair from_uint1(uint1 bits) {
  return __builtin_bit_cast(Pair, bits);
}
uint1 to_uint1(auto pair) { return __builtin_bit_cast(uint1, pair); }
auto add2(auto a, auto b) { return decltype(a){a.x + b.x, a.y + b.y}; }
auto mul2(auto a, auto b) { return decltype(a){a.x * b.x, a.y * b.y}; }
inline float2 __tl_cvt_bf16x2_to_f32x2(nv_bfloat162 pair) { return {pair.x, pair.y}; }
inline void prefetch_l2(const void*) {}

struct SumOp {
  static float of(float x, float y) { return x + y; }
};
struct MaxOp {
  static float of(float x, float y) { return fmaxf(x, y); }
};
struct SyncThreadsBarrier;
template <int THREADS>
struct NamedBarrier;

// Among the threads whose indexes differ by multiples of STEP below SPAN.
template <class Op, int SPAN, int STEP, int = 0, class = void, int BATCH = 1, int = 0>
struct AllReduce {
  static float run(float x, float* room = nullptr) {
    for (int bit = SPAN / 2; bit >= STEP; bit /= 2) {
      if (bit < 32) {
        x = Op::of(x, __shfl_xor_sync(~0u, x, bit));
        continue;
      }
      __syncthreads();
      room[threadIdx.x] = x;
      __syncthreads();
      x = Op::of(x, room[threadIdx.x ^ bit]);
    }
    return x;
  }

  static void run_batch(float* x, float* room = nullptr) {
    for (int i = 0; i < BATCH; ++i) x[i] = run(x[i], room);
  }
};

struct AsyncCopy {
  void* target;
  const void* source;
  int bytes;

  void finish() { source ? memcpy(target, source, bytes) : __builtin_memset(target, 0, bytes); }
};

template <int BYTES>
void cp_async_gs_conditional(void* target, const void* source, bool inside) {
  emulated::require_alignment(target, BYTES);
  if (inside) emulated::require_alignment(source, BYTES);
  __builtin_memset(target, -1, BYTES);  // It may land at any time, so nobody may still read there.
  emulated::Pending<AsyncCopy>::start({target, inside ? source : nullptr, BYTES});
}
template <int BYTES>
void cp_async_gs(void* target, const void* source) {
  cp_async_gs_conditional<BYTES>(target, source, true);
}
inline void cp_async_commit() { emulated::Pending<AsyncCopy>::commit(); }
template <int PENDING>
void cp_async_wait() {
  emulated::Pending<AsyncCopy>::wait(PENDING);
}

template <int COUNT, bool TRANSPOSE>
void ldmatrix(const void* row, void* registers) {
  unsigned pairs[4];
  load_matrices<TRANSPOSE>(pairs, row);
  memcpy(registers, pairs, 4 * COUNT);
}
constexpr auto ptx_ldmatrix_x2 = ldmatrix<2, false>, ptx_ldmatrix_x2_trans = ldmatrix<2, true>;
constexpr auto ptx_ldmatrix_x4 = ldmatrix<4, false>, ptx_ldmatrix_x4_trans = ldmatrix<4, true>;

enum class DataType { kFloat16, kBFloat16, kTensorFloat32, kFloat32 };

template <DataType A, DataType, DataType, int, int, int, bool, bool>
void mma_sync(float* sums, const void* left, const void* right) {
  auto& d = *reinterpret_cast<float (*)[4]>(sums);
  auto& a = *static_cast<const unsigned (*)[4]>(left);
  auto* b = static_cast<const unsigned*>(right);
  if (A == DataType::kFloat16) mma<half>(d, a, b[0], b[1]);
  if (A == DataType::kBFloat16) mma<nv_bfloat16>(d, a, b[0], b[1]);
  if (A == DataType::kTensorFloat32) mma<float>(d, a, b[0], b[1]);
}

// The order of blocks matters only for the cache.
template <int PANEL>
uint3 rasterization2DRow() {
  return blockIdx;
}

}  // namespace tl

using dim3 = uint3;
