#include "attention.cuh"

template <class T, class Start, class End, class Block>
__global__ void __launch_bounds__(Block::THREADS, Block::RESIDENT)
    cache_attention(Tensor<T, 5> query, Tensor<T, 4> key_cache, Tensor<T, 4> value_cache,
                    Tensor<Start, 1> starts, Tensor<End, 1> ends, Tensor<T, 5> output, float scale,
                    int window, float softcap) {
  extern __shared__ __align__(32) char memory[];
  Block block(memory, query, blockIdx.x);
  follow_previous_kernel();
  int64_t start = max(int64_t(starts(block.batch)), 0l);
  int64_t end = min(max(int64_t(ends(block.batch)), 0l), key_cache.size[2]);
  auto end_of = [&](int64_t row) { return end - query.size[2] + row / block.group + 1; };
  auto start_of = [&](int64_t row) { return min(max(start, end_of(row) - window), end); };
  auto mask = [&](int64_t row) {
    return [first = start_of(row), last = end_of(row)](float score, int64_t key) {
      return first <= key && key < last ? score : -INF;
    };
  };
  Keys some = {start_of(block.first_row), end_of(block.last_row())};
  Keys all = {start_of(block.last_row()), end_of(block.first_row)};
  block.attend(query, key_cache, value_cache, scale, softcap, some, all, mask);
  block.write(output);
}
