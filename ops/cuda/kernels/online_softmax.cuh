// The softmax of a warp's 16 rows of scores, which come a block at a time, as fragments of `mma`.
// A lane has a quarter of the columns of two rows: its elements 0 and 1, and 2 and 3.
#pragma once
#include "ptx.cuh"
#include "reductions.cuh"

struct OnlineSoftmax {
  float peak[2] = {-INF, -INF};
  float total[2] = {};  // Of this lane's columns.
  float decay[2];       // By which the last block has shrunk all earlier weights.

  // Turns each score into its weight, 2 ** ((score - peak) * scale).
  template <int N>
  __device__ void fold(float (&scores)[N][4], float scale) {
#pragma unroll
    for (int row = 0; row < 2; ++row) {
      float top = peak[row];
      for (auto& score : scores) top = fmaxf(top, fmaxf(score[2 * row], score[2 * row + 1]));
      top = row_max<Lanes<4>>(top);
      float shift = top == -INF ? 0 : top;  // -inf minus -inf is NaN.
      decay[row] = fast_exp2((peak[row] - shift) * scale);
      peak[row] = top;
      total[row] *= decay[row];
      // A fused multiply-add leaves the rounding of shift * scale in the exponent. For huge scores
      // that would overflow, so they take the scale's power of two, which rounds nothing.
      bool is_huge = fabsf(shift * scale) >= 0x1p24f;
      float factor = is_huge ? __uint_as_float(__float_as_uint(scale) & 0xff800000) : scale;
#pragma unroll
      for (auto& score : scores)
        for (int i = 2 * row; i < 2 * row + 2; ++i)
          total[row] += score[i] = fast_exp2(fmaf(score[i], factor, -(shift * factor)));
    }
  }

  template <int N>
  __device__ void shrink(float (&sums)[N][4]) const {
#pragma unroll
    for (auto& sum : sums)
      for (int i = 0; i < 4; ++i) sum[i] *= decay[i / 2];
  }

  __device__ float denominator(int row) const { return row_sum<Lanes<4>>(total[row]); }
};

// Two results of one product, side by side, are the left operand of the next.
template <class T, int N>
__device__ void to_operands(unsigned (&operands)[N / 2][4], const float (&results)[N][4]) {
#pragma unroll
  for (int i = 0; i < 2 * N; ++i)
    operands[i / 4][i % 4] = to_pair<T>(results[i / 2][i % 2 * 2], results[i / 2][i % 2 * 2 + 1]);
}
