// Hopper's instructions. TMA loads land at once, while its stores and wgmma read as late as they
// may.
#pragma once
#include "../kernels/ptx.cuh"

struct TensorMap;

template <class T>
T* in_block(T* pointer, int rank) {
  unsigned address = emulated::in_block(shared_address(pointer), rank);
  return static_cast<T*>(emulated::shared_pointer(address));
}

struct alignas(8) Barrier {
  long bytes : 22, arrivals : 20, missing : 20;
  unsigned long phase : 1;

  void init(int count) { bytes = phase = 0, arrivals = missing = count; }
  void arrive() { count(1, 0); }
  void arrive_at(int rank) { in_block(this, rank)->arrive(); }
  void arrive_expecting(int expected) { count(1, expected); }
  void wait(int parity) {
    emulated::wait_until([&] { return phase != (parity & 1); });
  }

  void count(int arrived, int expected) {
    if (arrivals < 0) emulated::fail("a barrier is used before its init");
    if (missing < arrived) emulated::fail("a barrier has too many arrivals");
    missing -= arrived, bytes += expected;
    if (!missing && !bytes) missing = arrivals, phase ^= 1;
  }
};

inline void fence_barrier_init() {}
inline void fence_async_proxy() {}
inline void sync_named(int name, int threads) { emulated::sync(name, threads); }
inline void arrive_named(int name, int threads) { emulated::arrive(name, threads); }
using emulated::cluster_rank;
inline void sync_cluster() { emulated::cluster_arrive(), emulated::cluster_wait(); }
inline void meet_cluster() { sync_cluster(); }
inline bool elected() { return emulated::lane() == 0; }
template <int COUNT>
void shrink_registers() {}
template <int COUNT>
void grow_registers() {}
inline void prefetch_map(const TensorMap&) {}

inline void load_once(bool inside, unsigned (&words)[4], const void* source) {
  load_if<16>(inside, words, source);
}

namespace emulated {

// The swizzle is one of addresses: their bits from 7 on flip those from 4 on.
inline char* swizzled(unsigned address, int swizzle) {
  return (char*)shared_pointer(swizzle ? address ^ address >> 3 & swizzle - 16 : address);
}

struct Box {
  const TensorMap* map;
  unsigned address;
  int corner[5];

  Box() = default;
  Box(const ::TensorMap& map, const void* tile, auto... at)
      : map((const TensorMap*)&map), address(shared_address(tile)), corner{int(at)...} {
    if (sizeof...(at) != this->map->rank) fail("a tensor map has another rank");
    if (address % 128) fail("a box is misaligned in shared memory");
    if (corner[0] * this->map->element_bytes % 16) fail("a box is misaligned in its tensor");
  }

  int bytes() const {
    int count = map->element_bytes;
    for (int size : map->box) count *= size;
    return count;
  }

  // Calls `move(shared, global)` for each element. Outside the tensor, `global` is null.
  void each(auto move) const {
    for (int at = 0, end = bytes(); at < end; at += map->element_bytes) {
      char* global = map->data;
      for (int dim = 0, rest = at / map->element_bytes; dim < 5; rest /= map->box[dim++]) {
        long index = corner[dim] + rest % map->box[dim];
        bool inside = global && index >= 0 && index < map->size[dim];
        global = inside ? global + index * map->stride[dim] : nullptr;
      }
      move(swizzled(address + at, map->swizzle), global);
    }
  }

  void load() const {
    each([&](char* shared, char* global) {
      for (int i = 0; i < map->element_bytes; ++i) shared[i] = global ? global[i] : 0;
    });
  }

  void finish() const {
    each([&](char* shared, char* global) {
      if (global) memcpy(global, shared, map->element_bytes);
    });
  }
};

}  // namespace emulated

void tma_load(void* target, const TensorMap& map, Barrier& barrier, auto... at) {
  emulated::Box box(map, target, at...);
  box.load();
  barrier.count(0, -box.bytes());
}

void tma_load_once(void* target, const TensorMap& map, Barrier& barrier, auto... at) {
  tma_load(target, map, barrier, at...);
}

void tma_multicast(void* target, const TensorMap& map, Barrier& barrier, unsigned short blocks,
                   auto... at) {
  for (int rank = 0; rank < 16; ++rank)
    if (blocks >> rank & 1) tma_load(in_block(target, rank), map, *in_block(&barrier, rank), at...);
}

inline void tma_load_windows(void* target, const TensorMap& map, Barrier& barrier, int channel,
                             int x, int y, int image, unsigned short right, unsigned short down) {
  alignas(64) emulated::TensorMap one = reinterpret_cast<const emulated::TensorMap&>(map);
  auto [lower, upper, step] = one.windows;
  int pixels = one.box[1];
  one.box[1] = 1;
  if (x < lower[0] || y < lower[1] || x >= one.size[1] + upper[0] || y >= one.size[2] + upper[1])
    emulated::fail("the first window lies outside the bounding box");
  for (int pixel = 0; pixel < pixels; ++pixel) {
    char* row = (char*)target + pixel * one.box[0] * one.element_bytes;
    tma_load(row, reinterpret_cast<TensorMap&>(one), barrier, channel, x + right, y + down, image);
    if ((x += step[0]) < one.size[1] + upper[0]) continue;
    if (x = lower[0], (y += step[1]) >= one.size[2] + upper[1]) y = lower[1], ++image;
  }
}

void tma_store(const TensorMap& map, const void* source, auto... at) {
  emulated::Pending<emulated::Box>::start({map, source, at...});
}

inline void commit_stores() { emulated::Pending<emulated::Box>::commit(); }

template <int PENDING>
void wait_for_stores() {
  emulated::Pending<emulated::Box>::wait(PENDING);
}

inline void store_matrices(void* row, const unsigned (&pairs)[4]) {
  emulated::require_alignment(row, 16);
  void* const* rows = emulated::across_warp(row);
  int g = emulated::lane() / 4, t = emulated::lane() % 4;
  for (int i = 0; i < 4; ++i) static_cast<unsigned*>(rows[8 * i + g])[t] = pairs[i];
}

namespace emulated {

// By the PTX ISA's canonical layouts for the 128-byte swizzle.
template <class T>
float described(unsigned long long descriptor, bool transposed, int line, int term) {
  if (descriptor >> 46 != 1 << 16 || descriptor & 0xc000c000) fail("no such matrix descriptor");
  auto field = [&](int bit) { return (descriptor >> bit & 0x3fff) * 16; };
  unsigned start = field(0), leading = field(16), stride = field(32);
  unsigned offset = transposed
                        ? line % 64 * 2 + line / 64 * leading + term % 8 * 128 + term / 8 * stride
                        : line % 8 * 128 + line / 8 * stride + term * 2;
  return *reinterpret_cast<T*>(swizzled(in_block(start + offset, cluster_rank()), 128));
}

struct Wgmma {
  float (*d)[4];
  int fragments;
  float (*read)(unsigned long long, bool, int, int);
  unsigned long long a, b;  // `a` is 0 where `rows` holds it.
  bool transposed_a, transposed_b, add;
  float rows[2][16];

  void finish() {
    int g = lane() / 4, t = lane() % 4;
    for (int i = 0; a && i < 32; ++i)
      rows[i / 16][i % 16] = read(a, transposed_a, thread() / 32 % 4 * 16 + i / 16 * 8 + g, i % 16);
    for (int j = 0; j < 2 * fragments; ++j) {
      float &upper = d[j / 2][j % 2], &lower = d[j / 2][2 + j % 2];
      if (!add) upper = lower = 0;
      for (int term = 0; term < 16; ++term) {
        float value = read(b, transposed_b, j / 2 * 8 + 2 * t + j % 2, term);
        upper += rows[0][term] * value, lower += rows[1][term] * value;
      }
    }
  }
};

}  // namespace emulated

inline void fence_wgmma() {}
inline void commit_wgmma() { emulated::Pending<emulated::Wgmma>::commit(); }
void pin(auto&) {}

template <int PENDING>
void wait_for_wgmma() {
  emulated::Pending<emulated::Wgmma>::wait(PENDING);
  __syncwarp();
}

template <class T, bool TRANSPOSED_A = false, bool TRANSPOSED_B = false, int FRAGMENTS>
void wgmma(float (&d)[FRAGMENTS][4], unsigned long long a, unsigned long long b, bool add = true) {
  emulated::Pending<emulated::Wgmma>::start(
      {d, FRAGMENTS, emulated::described<T>, a, b, TRANSPOSED_A, TRANSPOSED_B, add});
}

template <class T, bool TRANSPOSED_B = false, int FRAGMENTS>
void wgmma(float (&d)[FRAGMENTS][4], const unsigned (&a)[4], unsigned long long b,
           bool add = true) {
  struct Registers {
    unsigned bits[4];
  };
  const Registers* lanes = emulated::across_warp(Registers{a[0], a[1], a[2], a[3]});
  emulated::Wgmma work{d, FRAGMENTS, emulated::described<T>, 0, b, false, TRANSPOSED_B, add};
  for (int i = 0; i < 2; ++i)
    memcpy(work.rows[i], emulated::Line<T>(lanes, emulated::lane() / 4, i, i + 2).terms, 64);
  emulated::Pending<emulated::Wgmma>::start(work);
}
