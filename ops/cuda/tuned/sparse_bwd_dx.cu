// Where chunks hold whole panels, the persistent product only has to look each step's terms up.
#include "../kernels/gathering.cuh"
#include "persistent.cuh"

template <int CHUNK_SIZE, class Tile>
struct ActiveProduct : Dense<Tile> {
  const int* starts;

  __device__ int term(unsigned step) const {
    return starts[step / (CHUNK_SIZE / PANEL)] + step % (CHUNK_SIZE / PANEL) * PANEL;
  }
};

template <class T, class Index, int CHUNK_SIZE, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, 1)
    sparse_bwd_dx(const __grid_constant__ TensorMap grad_output,
                  const __grid_constant__ TensorMap weight, Tensor<Index, 1> active_chunks,
                  const __grid_constant__ TensorMap output, int m, int n, int k) {
  follow_previous_kernel();
  int count = active_chunks.size[0], *starts = reinterpret_cast<int*>(&storage<T, Tile>() + 1);
  for (int place = threadIdx.x; place < count; place += Tile::THREADS) {
    uint64_t chunk = first_mention(active_chunks, place);
    starts[place] = chunk <= k / CHUNK_SIZE ? chunk * CHUNK_SIZE : beyond(k);
  }
  prepare<T, Tile>(grad_output, weight);
  Dense<Tile> dense{grad_output, weight, 1, m, n, count * (CHUNK_SIZE / PANEL)};
  multiply_tiles<T, Tile>(ActiveProduct<CHUNK_SIZE, Tile>{dense, starts}, Staged<T>{output});
}
