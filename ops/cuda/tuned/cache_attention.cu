#include "../kernels/cache_attention.cuh"
#include "hopper.cuh"

template <class T, class Start, class End, class Block, int PARTS, int PREFETCHED>
__global__ void __launch_bounds__(Block::THREADS, 1)
    cache_attention(Tensor<T, 5> query, Tensor<T, 4> key_cache, Tensor<T, 4> value_cache,
                    Tensor<Start, 1> starts, Tensor<End, 1> ends, Tensor<T, 5> output, float scale,
                    int window, float softcap) {
  extern __shared__ __align__(32) char memory[];
  let_next_kernel_start();
  Block block(memory, query, blockIdx.x / PARTS);
  auto read_extent = [&] {
    volatile Start& start = starts(block.batch);
    volatile End& end = ends(block.batch);
    return Extent(block, start, end, key_cache.size[2], window, cluster_rank(), PARTS);
  };
  // While the kernel before runs, the extent is only a guess, but good enough to fill the L2 cache.
  if constexpr (PREFETCHED > 0) {
    Extent guess = read_extent();
    int bytes = key_cache.size[3] * sizeof(T);
    for (int i = threadIdx.x; i < PREFETCHED && guess.low + i < guess.high; i += Block::THREADS) {
      prefetch_bytes(&key_cache(block.batch, block.head, guess.low + i), bytes);
      prefetch_bytes(&value_cache(block.batch, block.head, guess.low + i), bytes);
    }
  }
  wait_for_previous_kernel();

  read_extent().attend(block, query, key_cache, value_cache, scale, softcap);
  sync_cluster();
  block.template write<PARTS>(output, cluster_rank(),
                              [&](int rank) { return in_block(&block.shared, rank); });
  sync_cluster();  // No block may end while others read it.
}
