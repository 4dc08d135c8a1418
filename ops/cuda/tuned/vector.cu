// Up to 8 rows by a weight. A block streams 8 of its columns straight into `mma`'s registers.
//
// A sum may take its terms in any order, so a lane's 16 bytes serve as two fragments as they are.
#include "../kernels/common.cuh"
#include "hopper.cuh"

template <class T, int WARPS, int LOADS>
__global__ void __launch_bounds__(32 * WARPS, 1)
    vector(Tensor<T, 2> input, Tensor<T, 2> mat2, Tensor<T, 2> output, Tensor<T, 2> addend,
           float beta, float alpha, int ahead) {
  __shared__ float sums[WARPS][64];
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32, k = input.size[1];
  int64_t m = output.size[0], n = output.size[1], first = int64_t(blockIdx.x) * 8;
  const T *weights = &mat2(0, min(first + lane / 4, n - 1)), *x = &input(lane / 4);
  let_next_kernel_start();
  // Memory would idle while the small kernels between two products run.
  if (ahead && warp == 0 && lane % 4 == 0) prefetch_bytes(weights, min(k, ahead) * sizeof(T));
  wait_for_previous_kernel();

  float d[2][4] = {};
#pragma unroll 1
  for (int start = warp * 32 * LOADS; start < k; start += WARPS * 32 * LOADS) {
    uint4 a[LOADS] = {}, b[LOADS] = {};
    int term = start + lane % 4 * 8;
#pragma unroll
    for (int i = 0; i < LOADS; ++i)
      if (term + 32 * i < k) b[i] = __ldcs((const uint4*)(weights + term + 32 * i));
#pragma unroll
    for (int i = 0; i < LOADS; ++i)
      if (term + 32 * i < k && lane / 4 < m) a[i] = *(const uint4*)(x + term + 32 * i);
#pragma unroll
    for (int i = 0; i < LOADS; ++i) {
      mma<T>(d[0], {a[i].x, 0, a[i].y, 0}, b[i].x, b[i].y);
      mma<T>(d[1], {a[i].z, 0, a[i].w, 0}, b[i].z, b[i].w);
    }
  }
  for (int i = 0; i < 2; ++i) sums[warp][2 * lane + i] = d[0][i] + d[1][i];
  __syncthreads();

  int64_t row = threadIdx.x / 8, col = first + threadIdx.x % 8;
  if (row >= m || col >= n) return;
  float sum = 0;
  for (auto& of_warp : sums) sum += of_warp[threadIdx.x];
  output(row, col) = addend ? beta * float(addend(row, col)) + alpha * sum : sum;
}
