// Up to 16 rows. A block streams 64 columns of the listed rows straight into `mma`'s registers, and
// its warps share the list out.
//
// Lane 4 * g + t loads the columns from 8 * g on, in four rows. Each of the eight goes to an `mma`
// of its own, for which the rows are paired up.
#include "../kernels/gathering.cuh"
#include "hopper.cuh"

// WIDTH of the input's elements load at once, and a warp takes TERMS at a time.
template <class T, class Index, int WIDTH, int WARPS, int TERMS>
__global__ void __launch_bounds__(32 * WARPS, 1)
    gather_matmul_row(Tensor<T, 2> input, Tensor<T, 2> weight, Tensor<Index, 1> index,
                      Tensor<T, 1> bias, Tensor<T, 2> output) {
  extern __shared__ __align__(16) float sums[];  // (WARPS, 16, 64)
  follow_previous_kernel();
  int warp = threadIdx.x / 32, lane = threadIdx.x % 32, g = lane / 4, t = lane % 4;
  int m = input.size[0], k = input.size[1], stride = weight.stride[0];
  int64_t first = int64_t(blockIdx.x) * 64, n = output.size[1];
  const T* weights = weight.data + min(first + 8 * g, n - 8);

  if (bias && threadIdx.x < 64) prefetch(&bias(min(first + threadIdx.x, n - 1)));

  uint64_t listed[TERMS / 32];
  auto look_up = [&](int start) {
    for (int i = 0; i < TERMS / 32; ++i) listed[i] = Listed<Index>{index, start}(32 * i + lane);
  };
  look_up(warp * TERMS);
  float d[8][4] = {};
#pragma unroll 1
  for (int start = warp * TERMS; start < k; start += WARPS * TERMS) {
    unsigned a[TERMS / 16][2][4] = {}, b[TERMS / 16][4][4] = {};
#pragma unroll
    for (int i = 0; i < TERMS / 16; ++i) {
      int own = listed[i / 2] < weight.size[0] ? int(listed[i / 2]) : -1;
#pragma unroll
      for (int j = 0; j < 4; ++j) {
        int neuron = __shfl_sync(~0u, own, i % 2 * 16 + 4 * t + j);
        load_once(neuron >= 0, b[i][j], weights + int64_t(neuron) * stride);
      }
    }
#pragma unroll
    for (int half = 0; half < 2; ++half) {
      const T* x = &input(8 * half + g) + start + 4 * t;
      int rest = 8 * half + g < m ? k - start - 4 * t : 0;
#pragma unroll
      for (int i = 0; i < TERMS / 16; ++i)
        for (int j = 0; j < 4; j += WIDTH)
          load_if<2 * WIDTH>(16 * i + j < rest, &a[i][half][j], x + 16 * i + j);
    }
    look_up(start + WARPS * TERMS);
#pragma unroll
    for (int i = 0; i < TERMS / 16; ++i) {
      auto pair = [&](int half, int j) {
        return WIDTH == 1 ? __byte_perm(a[i][half][2 * j], a[i][half][2 * j + 1], 0x5410)
                          : a[i][half][j];
      };
      unsigned x[] = {pair(0, 0), pair(1, 0), pair(0, 1), pair(1, 1)};
#pragma unroll
      for (int e = 0; e < 8; ++e) {
        unsigned halves = e % 2 ? 0x7632 : 0x5410;
        mma<T>(d[e], x, __byte_perm(b[i][0][e / 2], b[i][1][e / 2], halves),
               __byte_perm(b[i][2][e / 2], b[i][3][e / 2], halves));
      }
    }
  }
#pragma unroll
  for (int i = 0; i < 4; ++i)
    for (int e = 0; e < 8; ++e)
      sums[(warp * 16 + i / 2 * 8 + g) * 64 + (2 * t + i % 2) * 8 + (e ^ g)] = d[e][i];
  __syncthreads();

  for (int at = threadIdx.x; at < m * 64; at += 32 * WARPS) {
    int64_t row = at / 64, col = first + at % 64;
    if (col >= n) continue;
    float sum = bias ? float(bias(col)) : 0;
    for (int other = 0; other < WARPS; ++other) sum += sums[other * 16 * 64 + (at ^ row % 8)];
    output(row, col) = sum;
  }
}
