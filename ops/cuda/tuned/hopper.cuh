// Hopper's instructions that C++ has no words for. They need the target sm_90a.
#pragma once
#include "../kernels/ptx.cuh"

struct TensorMap;

// Barriers in shared memory. A phase ends once all arrivals and all expected bytes are in.
struct Barrier {
  unsigned long long state;

  __device__ void init(int arrivals) {
    asm volatile("mbarrier.init.shared::cta.b64 [%0], %1;" ::"r"(shared_address(this)),
                 "r"(arrivals)
                 : "memory");
  }

  __device__ void arrive() {
    asm volatile("mbarrier.arrive.shared::cta.b64 _, [%0];" ::"r"(shared_address(this)) : "memory");
  }

  // At this barrier's twin in a block of the cluster.
  __device__ void arrive_at(int rank) {
    asm volatile(
        "{.reg .b32 twin; mapa.shared::cluster.u32 twin, %0, %1;"
        "mbarrier.arrive.shared::cluster.b64 _, [twin];}" ::"r"(shared_address(this)),
        "r"(rank)
        : "memory");
  }

  __device__ void arrive_expecting(int bytes) {
    asm volatile(
        "mbarrier.arrive.expect_tx.shared::cta.b64 _, [%0], %1;" ::"r"(shared_address(this)),
        "r"(bytes)
        : "memory");
  }

  // Until the phase of this parity has ended. A new barrier lets a wait for 1 pass.
  __device__ void wait(int parity) {
    asm volatile(
        "{.reg .pred ended; again: mbarrier.try_wait.parity.shared::cta.b64 ended, [%0], %1;"
        "@!ended bra again;}" ::"r"(shared_address(this)),
        "r"(parity)
        : "memory");
  }
};

// Between `init` and the synchronisation after which the cluster and its copies use the barriers.
__device__ inline void fence_barrier_init() {
  asm volatile("fence.mbarrier_init.release.cluster;" ::: "memory");
}

// Between a thread's stores to shared memory and the synchronisation after which TMA or wgmma
// reads.
__device__ inline void fence_async_proxy() {
  asm volatile("fence.proxy.async.shared::cta;" ::: "memory");
}

// Named barriers, from 1 to 15. `threads` counts those that wait and those that only arrive.
__device__ inline void sync_named(int name, int threads) {
  asm volatile("bar.sync %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

__device__ inline void arrive_named(int name, int threads) {
  asm volatile("bar.arrive %0, %1;" ::"r"(name), "r"(threads) : "memory");
}

__device__ inline int cluster_rank() { return __clusterRelativeBlockRank(); }

__device__ inline void sync_cluster() {
  asm volatile("barrier.cluster.arrive; barrier.cluster.wait;" ::: "memory");
}

// The same, but it does not wait for stores, and so orders no memory.
__device__ inline void meet_cluster() {
  asm volatile("barrier.cluster.arrive.relaxed; barrier.cluster.wait;" ::: "memory");
}

// True in one lane of a whole warp. The compiler then knows that its values are the warp's.
__device__ inline bool elected() {
  int chosen;
  asm volatile("{.reg .pred p; elect.sync _|p, 0xffffffff; selp.b32 %0, 1, 0, p;}" : "=r"(chosen));
  return chosen;
}

// The same place in the shared memory of a block of the cluster.
template <class T>
__device__ inline T* in_block(T* pointer, int rank) {
  return static_cast<T*>(__cluster_map_shared_rank(pointer, rank));
}

// A whole warpgroup gives registers up, or waits for those of others.
template <int COUNT>
__device__ inline void shrink_registers() {
  asm volatile("setmaxnreg.dec.sync.aligned.u32 %0;" ::"n"(COUNT));
}

template <int COUNT>
__device__ inline void grow_registers() {
  asm volatile("setmaxnreg.inc.sync.aligned.u32 %0;" ::"n"(COUNT));
}

__device__ inline void prefetch_map(const TensorMap& map) {
  asm volatile("prefetch.tensormap [%0];" ::"l"(&map) : "memory");
}

// As `load_if<16>`, of data that is read only once. The caches drop it first, and the L2 cache
// fetches the 256 bytes around it.
__device__ inline void load_once(bool inside, unsigned (&words)[4], const void* source) {
  asm volatile(
      "{.reg .pred p; setp.ne.b32 p, %5, 0;"
      "@p ld.global.cs.L2::256B.v4.b32 {%0, %1, %2, %3}, [%4];}"
      : "+r"(words[0]), "+r"(words[1]), "+r"(words[2]), "+r"(words[3])
      : "l"(source), "r"(int(inside))
      : "memory");
}

// TMA moves a box of a tensor. Coordinates go from the innermost dimension outward. What lies
// outside loads as zeros, which count as bytes, and is not stored.
__device__ inline void tma_load(void* target, const TensorMap& map, Barrier& barrier, int x, int y,
                                int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      "[%0], [%1, {%3, %4, %5}], [%2];" ::"r"(shared_address(target)),
      "l"(&map), "r"(shared_address(&barrier)), "r"(x), "r"(y), "r"(z)
      : "memory");
}

__device__ inline void tma_store(const TensorMap& map, const void* source, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.global.shared::cta.bulk_group [%0, {%2, %3, %4}], [%1];" ::"l"(&map),
      "r"(shared_address(source)), "r"(x), "r"(y), "r"(z)
      : "memory");
}

__device__ inline void tma_load(void* target, const TensorMap& map, Barrier& barrier, int x, int y,
                                int z, int w) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.mbarrier::complete_tx::bytes"
      "[%0], [%1, {%3, %4, %5, %6}], [%2];" ::"r"(shared_address(target)),
      "l"(&map), "r"(shared_address(&barrier)), "r"(x), "r"(y), "r"(z), "r"(w)
      : "memory");
}

__device__ inline void tma_store(const TensorMap& map, const void* source, int x, int y, int z,
                                 int w) {
  asm volatile(
      "cp.async.bulk.tensor.4d.global.shared::cta.bulk_group [%0, {%2, %3, %4, %5}], [%1];" ::"l"(
          &map),
      "r"(shared_address(source)), "r"(x), "r"(y), "r"(z), "r"(w)
      : "memory");
}

// Of data that is read only once. The L2 cache drops it first.
__device__ inline void tma_load_once(void* target, const TensorMap& map, Barrier& barrier, int x,
                                     int y, int z) {
  asm volatile(
      "{.reg .b64 policy; createpolicy.fractional.L2::evict_first.b64 policy;"
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".L2::cache_hint [%0], [%1, {%3, %4, %5}], [%2], policy;}" ::"r"(shared_address(target)),
      "l"(&map), "r"(shared_address(&barrier)), "r"(x), "r"(y), "r"(z)
      : "memory");
}

// To the same place and the same barrier in each block whose bit is set in `blocks`.
__device__ inline void tma_multicast(void* target, const TensorMap& map, Barrier& barrier,
                                     unsigned short blocks, int x, int y, int z) {
  asm volatile(
      "cp.async.bulk.tensor.3d.shared::cluster.global.mbarrier::complete_tx::bytes"
      ".multicast::cluster [%0], [%1, {%4, %5, %6}], [%2], %3;" ::"r"(shared_address(target)),
      "l"(&map), "r"(shared_address(&barrier)), "h"(blocks), "r"(x), "r"(y), "r"(z)
      : "memory");
}

// From images with their channels last: the same tap of consecutive windows. The first window has
// its corner at (x, y), and the tap lies `right` and `down` of a corner.
__device__ inline void tma_load_windows(void* target, const TensorMap& map, Barrier& barrier,
                                        int channel, int x, int y, int image, unsigned short right,
                                        unsigned short down) {
  asm volatile(
      "cp.async.bulk.tensor.4d.shared::cluster.global.im2col.mbarrier::complete_tx::bytes"
      "[%0], [%1, {%3, %4, %5, %6}], [%2], {%7, %8};" ::"r"(shared_address(target)),
      "l"(&map), "r"(shared_address(&barrier)), "r"(channel), "r"(x), "r"(y), "r"(image),
      "h"(right), "h"(down)
      : "memory");
}

__device__ inline void commit_stores() { asm volatile("cp.async.bulk.commit_group;" ::: "memory"); }

// Until this thread's groups of stores have read their shared memory, but for the last PENDING.
template <int PENDING>
__device__ inline void wait_for_stores() {
  asm volatile("cp.async.bulk.wait_group.read %0;" ::"n"(PENDING) : "memory");
}

// The reverse of `load_matrices`.
__device__ inline void store_matrices(void* row, const unsigned (&pairs)[4]) {
  asm volatile(
      "stmatrix.sync.aligned.m8n8.x4.shared.b16 [%0], {%1, %2, %3, %4};" ::"r"(shared_address(row)),
      "r"(pairs[0]), "r"(pairs[1]), "r"(pairs[2]), "r"(pairs[3])
      : "memory");
}

// Before a warpgroup's first wgmma, and after other instructions have touched its registers.
__device__ inline void fence_wgmma() { asm volatile("wgmma.fence.sync.aligned;" ::: "memory"); }

__device__ inline void commit_wgmma() {
  asm volatile("wgmma.commit_group.sync.aligned;" ::: "memory");
}

template <int PENDING>
__device__ inline void wait_for_wgmma() {
  asm volatile("wgmma.wait_group.sync.aligned %0;" ::"n"(PENDING) : "memory");
}

// The compiler takes a wgmma's results as ready at once. This keeps their uses behind the wait.
template <int FRAGMENTS>
__device__ inline void pin(float (&d)[FRAGMENTS][4]) {
#pragma unroll
  for (int i = 0; i < FRAGMENTS; ++i)
    asm volatile("" : "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3])::"memory");
}

// And this keeps a fragment's registers from other uses while a wgmma reads them.
template <int FRAGMENTS>
__device__ inline void pin(unsigned (&a)[FRAGMENTS][4]) {
#pragma unroll
  for (int i = 0; i < FRAGMENTS; ++i)
    asm volatile("" : "+r"(a[i][0]), "+r"(a[i][1]), "+r"(a[i][2]), "+r"(a[i][3])::"memory");
}

// An asm statement names each register, and only the preprocessor can repeat its operands.
// clang-format off
#define NAMES_32 "%0,%1,%2,%3,%4,%5,%6,%7,%8,%9,%10,%11,%12,%13,%14,%15"
#define NAMES_64 NAMES_32 ",%16,%17,%18,%19,%20,%21,%22,%23,%24,%25,%26,%27,%28,%29,%30,%31"
#define NAMES_80 NAMES_64 ",%32,%33,%34,%35,%36,%37,%38,%39"
#define NAMES_96 NAMES_80 ",%40,%41,%42,%43,%44,%45,%46,%47"
#define NAMES_128 NAMES_96 ",%48,%49,%50,%51,%52,%53,%54,%55,%56,%57,%58,%59,%60,%61,%62,%63"
#define NAMES_192 NAMES_128 ",%64,%65,%66,%67,%68,%69,%70,%71,%72,%73,%74,%75,%76,%77,%78,%79" \
  ",%80,%81,%82,%83,%84,%85,%86,%87,%88,%89,%90,%91,%92,%93,%94,%95"
#define NAMES_256 NAMES_192 ",%96,%97,%98,%99,%100,%101,%102,%103,%104,%105,%106,%107,%108,%109,%110,%111" \
  ",%112,%113,%114,%115,%116,%117,%118,%119,%120,%121,%122,%123,%124,%125,%126,%127"
#define SUMS_8(i) "+f"(d[i][0]), "+f"(d[i][1]), "+f"(d[i][2]), "+f"(d[i][3])
#define SUMS_32(i) SUMS_8(i), SUMS_8(i + 1), SUMS_8(i + 2), SUMS_8(i + 3)
#define SUMS_64(i) SUMS_32(i), SUMS_32(i + 4)
#define SUMS_80(i) SUMS_64(i), SUMS_8(i + 8), SUMS_8(i + 9)
#define SUMS_96(i) SUMS_64(i), SUMS_32(i + 8)
#define SUMS_128(i) SUMS_64(i), SUMS_64(i + 8)
#define SUMS_192(i) SUMS_128(i), SUMS_64(i + 16)
#define SUMS_256(i) SUMS_128(i), SUMS_128(i + 16)

// A warpgroup starts d = a @ b, or d += a @ b, for (64 x 16) by (16 x N). Each warp has 16 rows, as
// fragments of `mma`. `a` is a descriptor or a fragment, and `b` a descriptor. An operand in shared
// memory has its terms adjacent, unless it is transposed.
#define DEFINE_WGMMA(N, B, ADD, TYPES, FLIP_B, A0, A1, A2, A3)                                     \
  template <class T, bool TRANSPOSED_A = false, bool TRANSPOSED_B = false>                         \
  __device__ inline void wgmma(float (&d)[N / 8][4], unsigned long long a, unsigned long long b,   \
                               bool add = true) {                                                  \
    asm volatile("{.reg .pred add; setp.ne.b32 add, %" #ADD ", 0;"                                 \
                 "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32.%" #TYPES " {" NAMES_##N "},"     \
                 "%" #A0 ", %" #B ", add, 1, 1, %" #A1 ", %" #FLIP_B ";}"                          \
                 : SUMS_##N(0)                                                                     \
                 : "l"(b), "r"(int(add)), "C"(Spelling<T>::types), "n"(int(TRANSPOSED_B)),         \
                   "l"(a), "n"(int(TRANSPOSED_A)));                                                \
  }                                                                                                \
  template <class T, bool TRANSPOSED_B = false>                                                    \
  __device__ inline void wgmma(float (&d)[N / 8][4], const unsigned (&a)[4], unsigned long long b, \
                               bool add = true) {                                                  \
    asm volatile("{.reg .pred add; setp.ne.b32 add, %" #ADD ", 0;"                                 \
                 "wgmma.mma_async.sync.aligned.m64n" #N "k16.f32.%" #TYPES " {" NAMES_##N "},"     \
                 "{%" #A0 ", %" #A1 ", %" #A2 ", %" #A3 "}, %" #B ", add, 1, 1, %" #FLIP_B ";}"    \
                 : SUMS_##N(0)                                                                     \
                 : "l"(b), "r"(int(add)), "C"(Spelling<T>::types), "n"(int(TRANSPOSED_B)),         \
                   "r"(a[0]), "r"(a[1]), "r"(a[2]), "r"(a[3]));                                    \
  }

DEFINE_WGMMA(64, 32, 33, 34, 35, 36, 37, 38, 39)
DEFINE_WGMMA(80, 40, 41, 42, 43, 44, 45, 46, 47)
DEFINE_WGMMA(96, 48, 49, 50, 51, 52, 53, 54, 55)
DEFINE_WGMMA(128, 64, 65, 66, 67, 68, 69, 70, 71)
DEFINE_WGMMA(192, 96, 97, 98, 99, 100, 101, 102, 103)
DEFINE_WGMMA(256, 128, 129, 130, 131, 132, 133, 134, 135)
// clang-format on
