#include "attention.cuh"

__device__ inline float masked(float score, bool keep) { return keep ? score : -INF; }

template <class T>
__device__ float masked(float score, T addend) {
  return score + float(addend);
}

template <class T, class Mask, bool MASKED, class Block>
__global__ void __launch_bounds__(Block::THREADS, Block::RESIDENT)
    attention(Tensor<T, 5> query, Tensor<T, 4> key, Tensor<T, 4> value, Tensor<Mask, 5> attn_mask,
              Tensor<T, 5> output, float scale, bool is_causal, float softcap) {
  extern __shared__ __align__(32) char memory[];
  Block block(memory, query, blockIdx.x);
  auto end_of = [&](int64_t row) {
    return is_causal ? min(key.size[2], row / block.group + 1) : key.size[2];
  };
  auto mask = [&](int64_t row) {
    return [end = end_of(row), given = block.row_of(attn_mask, row), stride = attn_mask.stride[4]](
               float score, int64_t key) {
      return key >= end ? -INF : MASKED ? masked(score, given[key * stride]) : score;
    };
  };
  follow_previous_kernel();
  Keys some = {0, end_of(block.last_row())}, all = {0, MASKED ? 0 : end_of(block.first_row)};
  block.attend(query, key, value, scale, softcap, some, all, mask);
  block.write(output);
}
