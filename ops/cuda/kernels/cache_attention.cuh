#pragma once
#include "attention.cuh"

// The keys that a block's rows see, in one of PARTS equal parts of them.
struct Extent {
  int64_t start, end, length, group, window, low, high;

  template <class Block>
  __device__ Extent(const Block& block, int64_t start_, int64_t end_, int64_t capacity, int window,
                    int part = 0, int parts = 1)
      : start(min(max(start_, 0l), capacity)),
        end(min(max(end_, 0l), capacity)),
        length(block.m / block.group),
        group(block.group),
        window(window) {
    int64_t first = start_of(block.first_row), last = end_of(block.last_row());
    int64_t share = (max(last - first, 0l) + parts - 1) / parts;
    low = first + part * share, high = min(low + share, last);
  }

  __device__ int64_t end_of(int64_t row) const { return end - length + row / group + 1; }
  __device__ int64_t start_of(int64_t row) const { return max(start, end_of(row) - window); }

  template <class T, class Block>
  __device__ void attend(Block& block, const Tensor<T, 5>& query, const Tensor<T, 4>& key_cache,
                         const Tensor<T, 4>& value_cache, float scale, float softcap) const {
    auto mask = [&](int64_t row) {
      return [first = start_of(row), last = min(end_of(row), high)](float score, int64_t key) {
        return first <= key && key < last ? score : -INF;
      };
    };
    int64_t open = start_of(block.last_row()), closed = min(end_of(block.first_row), high);
    block.attend(query, key_cache, value_cache, scale, softcap, low, open, closed, high, mask);
  }
};
