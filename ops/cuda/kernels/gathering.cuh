// Positions that are read from memory. Whoever uses one checks that it lies inside its tensor.
#pragma once

#include "common.cuh"

// The entries of `index`, from `first` on.
template <class Index>
struct Listed {
  Tensor<Index, 1> index;
  int64_t first;

  __device__ int64_t operator()(int64_t place) const {
    return first + place < index.size[0] ? index(first + place) : -1;
  }
};

// The rows of the active chunks, laid end to end, from `first` on. There are `size` rows.
template <class Index, int64_t CHUNK_SIZE>
struct ActiveRows {
  Tensor<Index, 1> chunks;
  int64_t size, first;

  __device__ int64_t operator()(int64_t place) const {
    uint64_t at = first + place, chunk = Listed<Index>{chunks}(at / CHUNK_SIZE);
    return chunk < size ? chunk * CHUNK_SIZE + at % CHUNK_SIZE : size;
  }
};

// The chunk at `place`, or -1 if an earlier place also holds it.
template <class Index>
__device__ Index first_mention(Tensor<Index, 1> chunks, int64_t place) {
  Index chunk = chunks(place);
  bool repeated = false;
  for (int64_t other = 0; other < place; ++other) repeated |= chunks(other) == chunk;
  return repeated ? -1 : chunk;
}
