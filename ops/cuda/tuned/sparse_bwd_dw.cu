// Where chunks hold whole panels, the persistent product only has to look each panel's row up.
#include "../kernels/gathering.cuh"
#include "persistent.cuh"

template <class T, class Index, int CHUNK_SIZE, class Tile>
struct ActiveProduct : Dense<Tile> {
  ActiveRows<Index, CHUNK_SIZE> rows;
  Tensor<T, 2> output;

  __device__ int row(int place) const {
    return rows(place) < rows.size ? rows(place) : beyond(rows.size);
  }

  // The other rows get their zeros meanwhile.
  __device__ void beside(int warp) const {
    int lane = threadIdx.x % 32, count = rows.chunks.size[0];
    for (int row = warp * gridDim.x + blockIdx.x; row < rows.size; row += 3 * gridDim.x) {
      bool active = false;
      for (int i = lane; i < count; i += 32) active |= rows.chunks(i) == row / CHUNK_SIZE;
      if (__any_sync(~0u, active)) continue;
      for (int col = lane * 8; col < this->n; col += 32 * 8)
        *reinterpret_cast<uint4*>(&output(row) + col) = {};
    }
  }
};

template <class T, class Index, int CHUNK_SIZE, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, 1)
    sparse_bwd_dw(const __grid_constant__ TensorMap input,
                  const __grid_constant__ TensorMap grad_output, Tensor<Index, 1> active_chunks,
                  const __grid_constant__ TensorMap output_map, Tensor<T, 2> output, int k) {
  prepare<T, Tile>(grad_output, input);
  follow_previous_kernel();
  int m = active_chunks.size[0] * CHUNK_SIZE, n = output.size[1];
  Dense<Tile> dense{grad_output, input, 1, m, n, (k + PANEL - 1) / PANEL};
  ActiveProduct<T, Index, CHUNK_SIZE, Tile> product{dense, {active_chunks, output.size[0]}, output};
  multiply_tiles<T, Tile>(product, Staged<T>{output_map});
}
