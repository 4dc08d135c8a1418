// What scheduler.cpp offers a kernel on the CPU, and the stand-ins for its inline PTX.
#pragma once

struct uint3 {
  unsigned x, y, z;
};
extern uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulated {

constexpr int MOST_SHARED_BYTES = 227 * 1024, MOST_EXCHANGED_BYTES = 256;

// What a kernel's TensorMap holds here. The innermost dimension is first, and strides are in bytes.
struct TensorMap {
  char* data;
  long stride[5];
  int size[5], box[5], rank, element_bytes, swizzle;
  struct {
    int lower[2], upper[2], step[2];
  } windows;
};

// Ends the launch, which raises in Python.
[[noreturn]] void fail(const char* message);

int thread();  // In its block.
inline int lane() { return thread() % 32; }

// Lets other threads run until `ready(context)`. A launch in which none can go on fails.
void wait_until(bool (*ready)(void*), void* context);
template <class Ready>
void wait_until(Ready ready) {
  wait_until([](void* context) -> bool { return (*static_cast<Ready*>(context))(); }, &ready);
}

// `bar.arrive` and `bar.sync`. A count of 0 is all of the block that has not returned.
void arrive(int barrier, int count);
void sync(int barrier, int count);

// Each thread gives a value, and gets all of them by lane. They last until its next exchange.
const void* exchange(const void* value, int bytes, int group, unsigned mask);
template <class T>
const T* across_warp(const T& value, unsigned mask = ~0u) {
  static_assert(sizeof(T) <= MOST_EXCHANGED_BYTES);
  return static_cast<const T*>(exchange(&value, sizeof(T), 32, mask));
}
template <class T>
const T* across_warpgroup(const T& value) {
  static_assert(sizeof(T) <= MOST_EXCHANGED_BYTES);
  return static_cast<const T*>(exchange(&value, sizeof(T), 128, ~0u));
}

int cluster_rank();
int cluster_size();
void cluster_arrive();
void cluster_wait();

// A 32-bit address reaches the shared memory of any block of the cluster, as on a GPU.
unsigned shared_address(const void* pointer);
void* shared_pointer(unsigned address);
unsigned in_block(unsigned address, int rank);  // `mapa`

struct Launch {
  uint3 grid, block, cluster;
  unsigned shared_bytes;
  void** parameters;
};
// Gives the reason of a failure, or null.
const char* run(const Launch& launch, void (*kernel)(void**), char* (*dynamic_shared)());

}  // namespace emulated
