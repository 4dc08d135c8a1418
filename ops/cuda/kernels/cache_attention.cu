#include "cache_attention.cuh"

template <class T, class Start, class End, class Block>
__global__ void __launch_bounds__(Block::THREADS, 1)
    cache_attention(Tensor<T, 5> query, Tensor<T, 4> key_cache, Tensor<T, 4> value_cache,
                    Tensor<Start, 1> starts, Tensor<End, 1> ends, Tensor<T, 5> output, float scale,
                    int window, float softcap) {
  extern __shared__ __align__(32) char memory[];
  Block block(memory, query, blockIdx.x);
  follow_previous_kernel();
  Extent extent(block, starts(block.batch), ends(block.batch), key_cache.size[2], window);
  extent.attend(block, query, key_cache, value_cache, scale, softcap);
  block.write(output);
}
