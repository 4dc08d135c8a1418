// Asynchronous work of a thread. It is done as late as a GPU may do it: when it is waited for.
#pragma once

namespace emulated {

template <class Work>
class Pending {
  static constexpr int MOST = 256, THREADS = 1024, BLOCKS = 8;

  struct Counts {
    unsigned char done, started, group;  // They start equal, and wrap around.
  };
  struct Entry {
    Work work;
    unsigned char group;
  };

  static Counts& counts() {
    __shared__ Counts all[THREADS];
    return all[thread()];
  }

  static Entry* entries() {
    static Entry all[BLOCKS][THREADS][MOST];
    return all[cluster_rank()][thread()];
  }

 public:
  static void start(const Work& work) {
    Counts& mine = counts();
    entries()[mine.started++] = {work, mine.group};
    if (mine.started == mine.done) fail("too much asynchronous work is pending");
  }

  static void commit() { ++counts().group; }

  static void wait(int groups) {
    for (Counts& mine = counts(); mine.done != mine.started; ++mine.done) {
      Entry& entry = entries()[mine.done];
      if (static_cast<unsigned char>(mine.group - entry.group) <= groups) return;
      entry.work.finish();
    }
  }
};

inline void require_alignment(const void* pointer, int bytes) {
  if (size_t(pointer) % bytes) fail("an instruction has a misaligned address");
}

}  // namespace emulated
