#include "gathering.cuh"

// LANES threads stand side by side, with WIDTH columns each. The others share out the rows.
template <class T, class Index, int64_t CHUNK_SIZE, int WIDTH, int LANES, int THREADS>
__global__ void __launch_bounds__(THREADS)
    sparse_bwd_dbias(Tensor<T, 2> grad_output, Tensor<Index, 1> active_chunks,
                     Tensor<T, 1> output) {
  __shared__ float totals[THREADS / 32][LANES * WIDTH];
  follow_previous_kernel();
  int64_t m = grad_output.size[0], n = grad_output.size[1];
  ActiveRows<Index, CHUNK_SIZE> cols{active_chunks, n, int64_t(blockIdx.x) * LANES * WIDTH};
  int place = threadIdx.x % LANES * WIDTH;
  float total[WIDTH] = {};
  if (int64_t col = cols(place); col < n) {
#pragma unroll 4
    for (int64_t row = threadIdx.x / LANES; row < m; row += THREADS / LANES) {
      Vector<T, WIDTH> x = load<WIDTH>(&grad_output(row, col));
      for (int i = 0; i < WIDTH; ++i) total[i] += float(x[i]);
    }
  }
  for (int i = 0; i < WIDTH; ++i) {
    for (int apart = LANES; apart < 32; apart *= 2)
      total[i] += __shfl_xor_sync(~0u, total[i], apart);
    if (threadIdx.x % 32 < LANES) totals[threadIdx.x / 32][place + i] = total[i];
  }
  __syncthreads();
  if (int64_t col = cols(threadIdx.x); threadIdx.x < LANES * WIDTH && col < n) {
    float sum = 0;
    for (auto& of_warp : totals) sum += of_warp[threadIdx.x];
    output(col) = sum;
  }
}
