// Runs a grid on the CPU, a cluster at a time. Each CUDA thread is a fiber.
//
// A warp runs for as long as it can before another does, so that a missing barrier shows. Shared
// memory is thread-local storage, so each block of a cluster has a host thread. They take turns.
#include <link.h>
#include <setjmp.h>
#include <ucontext.h>

#include <algorithm>
#include <cstring>
#include <deque>
#include <map>
#include <memory>
#include <semaphore>
#include <string>
#include <thread>
#include <vector>

#include "emulated.h"

uint3 threadIdx, blockIdx, blockDim, gridDim;

namespace emulated {
namespace {

constexpr size_t STACK_BYTES = 128 * 1024;
constexpr char POISON = -1;  // A NaN in every floating-point type.
constexpr int RANK_SHIFT = 24, MOST_BLOCKS = 8;

struct Fiber {
  jmp_buf state;
  bool started, done;
  bool (*ready)(void*);
  void* context;
  long cluster_phase;
};

struct Barrier {
  int arrived = 0;
  long phase = 0;
};

struct Exchange {
  Barrier barrier;
  // Two in turn, since a thread may give its next value while another reads the last ones.
  alignas(64) char values[2][128 * MOST_EXCHANGED_BYTES];
};

struct Block {
  int rank, running;
  uint3 index;
  std::vector<Fiber> fibers;
  std::unique_ptr<char[]> stacks;
  Barrier barriers[16];
  std::map<std::tuple<int, int, unsigned>, std::unique_ptr<Exchange>> exchanges;
  char *shared, *dynamic;
  size_t shared_bytes;
  jmp_buf scheduler;
  std::binary_semaphore turn{0};
};

const Launch* launch;
void (*kernel)(void**);
std::deque<Block> blocks;
Block* block;
int current;
Barrier cluster_barrier;
std::string failure;

int volume(uint3 size) { return size.x * size.y * size.z; }

uint3 place(long index, uint3 size) {
  return {unsigned(index % size.x), unsigned(index / size.x % size.y),
          unsigned(index / size.x / size.y)};
}

void suspend() {
  if (!_setjmp(block->fibers[current].state)) _longjmp(block->scheduler, 1);
}

// A fiber serves every block of the launch, because only its start costs a system call.
void serve() {
  while (true) {
    kernel(launch->parameters);
    block->fibers[current].done = true;
    --block->running;
    suspend();
  }
}

bool resume(int index) {
  Fiber& fiber = block->fibers[index];
  if (fiber.done || !failure.empty()) return false;
  current = index;
  threadIdx = place(index, blockDim);
  if (fiber.ready && !fiber.ready(fiber.context)) return false;
  fiber.ready = nullptr;
  if (_setjmp(block->scheduler)) return true;
  if (fiber.started) _longjmp(fiber.state, 1);
  fiber.started = true;
  ucontext_t start;
  getcontext(&start);
  start.uc_stack = {&block->stacks[index * STACK_BYTES], 0, STACK_BYTES};
  makecontext(&start, serve, 0);
  return setcontext(&start);
}

// Whether any thread went on. Every second block takes its warps from the last.
bool advance(Block& one) {
  block = &one;
  blockIdx = one.index;
  int threads = one.fibers.size(), warps = (threads + 31) / 32;
  bool any = false, backwards = (blockIdx.x + blockIdx.y + blockIdx.z) % 2;
  for (int turn = 0; turn < warps; ++turn) {
    int first = 32 * (backwards ? warps - 1 - turn : turn);
    for (bool moved = true; moved; any |= moved) {
      moved = false;
      for (int i = first; i < std::min(first + 32, threads); ++i) moved |= resume(i);
    }
  }
  return any;
}

// The kernel's library has no thread-local storage but its shared memory.
void find_shared(Block& one, char* (*dynamic_shared)()) {
  one.dynamic = dynamic_shared();
  auto look = [](dl_phdr_info* library, size_t, void* context) {
    Block& one = *static_cast<Block*>(context);
    char* start = static_cast<char*>(library->dlpi_tls_data);
    for (auto* part = library->dlpi_phdr; part < library->dlpi_phdr + library->dlpi_phnum; ++part)
      if (part->p_type == PT_TLS && start <= one.dynamic && one.dynamic < start + part->p_memsz)
        one.shared = start, one.shared_bytes = part->p_memsz;
    return 0;
  };
  dl_iterate_phdr(look, &one);
}

void begin(Block& one, uint3 cluster) {
  uint3 size = launch->cluster, inside = place(one.rank, size);
  one.index = {cluster.x * size.x + inside.x, cluster.y * size.y + inside.y,
               cluster.z * size.z + inside.z};
  one.running = one.fibers.size();
  for (Fiber& fiber : one.fibers) fiber.done = false;
  for (Barrier& barrier : one.barriers) barrier.arrived = 0;
  memset(one.shared, POISON, one.shared_bytes);
}

bool overran(const Block& one) {
  const char* end = one.dynamic + launch->shared_bytes;
  size_t rest = MOST_SHARED_BYTES - launch->shared_bytes;
  return rest && (*end != POISON || memcmp(end, end + 1, rest - 1));
}

int running_in_cluster() {
  int count = 0;
  for (Block& one : blocks) count += one.running;
  return count;
}

// Threads that have returned are not waited for, so `expected` is asked again and again.
template <class Expected>
void await(Barrier& barrier, long phase, Expected expected) {
  wait_until([&] {
    if (barrier.phase == phase && barrier.arrived >= expected()) barrier = {0, phase + 1};
    return barrier.phase != phase;
  });
}

}  // namespace

void fail(const char* message) {
  auto text = [](uint3 at) {
    return std::to_string(at.x) + ", " + std::to_string(at.y) + ", " + std::to_string(at.z);
  };
  failure = message + (" in thread (" + text(threadIdx) + ") of block (" + text(blockIdx) + ")");
  _longjmp(block->scheduler, 1);
}

int thread() { return current; }

void wait_until(bool (*ready)(void*), void* context) {
  if (ready(context)) return;
  block->fibers[current].ready = ready;
  block->fibers[current].context = context;
  suspend();
}

void arrive(int id, int count) {
  if (id < 0 || id >= 16 || count % 32) fail("no such barrier");
  Barrier& barrier = block->barriers[id];
  if (++barrier.arrived == (count ? count : block->running)) barrier = {0, barrier.phase + 1};
}

void sync(int id, int count) {
  long phase = block->barriers[id & 15].phase;
  arrive(id, count);
  await(block->barriers[id], phase, [=] { return count ? count : block->running; });
}

const void* exchange(const void* value, int bytes, int group, unsigned mask) {
  if (!(mask >> lane() & 1)) fail("a lane is not in its own mask");
  int first = current / group * group, end = std::min<int>(first + group, block->fibers.size());
  auto& shared = block->exchanges[{first, group, mask}];
  if (!shared) shared.reset(new Exchange);
  long phase = shared->barrier.phase;
  char* values = shared->values[phase % 2];
  memcpy(values + (current - first) * bytes, value, bytes);
  ++shared->barrier.arrived;
  await(shared->barrier, phase, [=] {
    if (mask == ~0u && block->running == int(block->fibers.size())) return end - first;
    int count = 0;
    for (int i = first; i < end; ++i) count += !block->fibers[i].done && mask >> i % 32 & 1;
    return count;
  });
  return values;
}

int cluster_rank() { return block->rank; }
int cluster_size() { return blocks.size(); }

void cluster_arrive() {
  block->fibers[current].cluster_phase = cluster_barrier.phase;
  if (++cluster_barrier.arrived == running_in_cluster())
    cluster_barrier = {0, cluster_barrier.phase + 1};
}

void cluster_wait() {
  await(cluster_barrier, block->fibers[current].cluster_phase, running_in_cluster);
}

unsigned shared_address(const void* pointer) {
  for (Block& one : blocks)
    if (size_t offset = static_cast<const char*>(pointer) - one.shared; offset <= one.shared_bytes)
      return one.rank << RANK_SHIFT | offset;
  fail("a pointer is not to shared memory");
}

void* shared_pointer(unsigned address) {
  unsigned rank = address >> RANK_SHIFT, offset = address % (1 << RANK_SHIFT);
  if (rank >= blocks.size() || offset >= block->shared_bytes) fail("no such shared address");
  if (!blocks[rank].running) fail("the block of a shared address has ended");
  return blocks[rank].shared + offset;
}

unsigned in_block(unsigned address, int rank) {
  return rank << RANK_SHIFT | address % (1 << RANK_SHIFT);
}

const char* run(const Launch& given, void (*function)(void**), char* (*dynamic_shared)()) {
  launch = &given, kernel = function, gridDim = given.grid, blockDim = given.block;
  if (volume(given.cluster) > MOST_BLOCKS) return "the cluster is too large";
  failure.clear();
  blocks.clear();
  std::binary_semaphore back{0};
  std::vector<std::jthread> hosts;
  bool moved, over = false;
  for (int rank = 0; rank < volume(given.cluster); ++rank) {
    Block& one = blocks.emplace_back();
    one.rank = rank;
    one.fibers.resize(volume(blockDim));
    one.stacks.reset(new char[volume(blockDim) * STACK_BYTES]);
    if (rank == 0) {
      find_shared(one, dynamic_shared);
      continue;
    }
    hosts.emplace_back([&, &one = one] {
      find_shared(one, dynamic_shared);
      for (back.release(); one.turn.acquire(), !over; back.release()) moved |= advance(one);
    });
    back.acquire();
  }
  uint3 size = given.cluster, count{gridDim.x / size.x, gridDim.y / size.y, gridDim.z / size.z};
  for (long index = 0; index < long(count.x) * count.y * count.z && failure.empty(); ++index) {
    for (Block& one : blocks) begin(one, place(index, count));
    cluster_barrier.arrived = 0;
    while (running_in_cluster() && failure.empty()) {
      moved = advance(blocks[0]);
      for (size_t rank = 1; rank < blocks.size(); ++rank) {
        blocks[rank].turn.release();
        back.acquire();
      }
      if (!moved) failure = "a deadlock: every thread that is left waits";
    }
    if (failure.empty() && std::ranges::any_of(blocks, overran))
      failure = "a store past the end of dynamic shared memory";
  }
  over = true;
  for (Block& one : blocks) one.turn.release();
  hosts.clear();
  return failure.empty() ? nullptr : failure.c_str();
}

}  // namespace emulated

// The compiler's checks of alignment and of arrays' bounds end here. Each starts with its place.
struct Place {
  const char* file;
  unsigned line;
};

[[noreturn]] static void fail_at(const Place* at, const char* what) {
  emulated::fail((std::string(at->file) + ":" + std::to_string(at->line) + ": " + what).c_str());
}

extern "C" void __ubsan_handle_type_mismatch_v1(void* at, void*) {
  fail_at(static_cast<Place*>(at), "a misaligned address");
}

extern "C" void __ubsan_handle_out_of_bounds(void* at, void*) {
  fail_at(static_cast<Place*>(at), "an index outside its array");
}
