#include "rotation.cuh"

// A key head's members are its group of queries, its key and its value. A thread takes WIDTH pairs
// of one of them. The query is (B, S, key heads, group, D/2, 2).
template <class T, class Sin, class Cos, class Position, int WIDTH, bool INTERLEAVED, int THREADS>
__global__ void __launch_bounds__(THREADS)
    rotary_cache_write(Tensor<T, 6> query, Tensor<T, 6> key, Tensor<T, 6> value, Tensor<Sin, 5> sin,
                       Tensor<Cos, 5> cos, Tensor<T, 5> key_cache, Tensor<T, 5> value_cache,
                       Tensor<Position, 1> ends, Tensor<T, 6> output) {
  int64_t index = int64_t(blockIdx.x) * THREADS + threadIdx.x, length = query.size[1],
          group = query.size[3];
  int64_t pair = peel(index, query.size[4] / WIDTH) * WIDTH, member = peel(index, group + 2);
  int64_t head = peel(index, query.size[2]), token = peel(index, length), batch = index;
  bool is_query = member < group, is_key = member == group;
  if (batch >= query.size[0]) return;
  // Choosing pointers, rather than branches, lets all the loads start together.
  T* source = is_query ? &query(batch, token, head, member, pair)
              : is_key ? &key(batch, token, head, 0, pair)
                       : &value(batch, token, head, 0, pair);
  bool rotates = sin && member <= group;
  follow_previous_kernel();

  Pairs<T, WIDTH, INTERLEAVED> x;
  Packed<Sin, WIDTH> sine;
  Packed<Cos, WIDTH> cosine;
  x.load(true, source, is_query ? query.stride[5] : is_key ? key.stride[5] : value.stride[5]);
  sine.load(rotates, &sin(batch, token, 0, 0, pair));
  cosine.load(rotates, &cos(batch, token, 0, 0, pair));
  int64_t position = ends(batch) - length + token;
  if (rotates) x.rotate(sine.unpack(), cosine.unpack());

  T* target = is_query ? &output(batch, token, head, member, pair)
              : is_key ? &key_cache(batch, head, position, pair)
                       : &value_cache(batch, head, position, pair);
  bool inside = is_query || (0 <= position && position < key_cache.size[2]);
  x.store(inside, target,
          is_query ? output.stride[5]
          : is_key ? key_cache.stride[4]
                   : value_cache.stride[4]);
}
