#include "../kernels/online_softmax.cuh"
#include "../kernels/partials.cuh"
#include "hopper.cuh"

constexpr int ROWS = 8, STEP = 16;  // A block's queries, and a warp's keys at a time.

// A warp's attention, from memory straight into the fragments of `mma`. Lane 4 * g + t loads 16
// bytes wherever the fragment wants a pair, which only permutes the features.
template <class T, int D>
struct Stream {
  int g = threadIdx.x % 32 / 4, t = threadIdx.x % 4;
  Packed<T, 8, D / 32> q, k[2];  // Of query g, and of the keys g and g + 8.
  Packed<T, 8, D / 64> v[4];     // Of the keys 2t, 2t + 1, 2t + 8 and 2t + 9.
  float sums[D / 16][4] = {};    // Transposed: two features of the queries 2t and 2t + 1.
  OnlineSoftmax softmax;

  // `lane` is one of those that share a row.
  template <int STEPS>
  __device__ static void fetch(Packed<T, 8, STEPS>& to, bool inside, const T* row, int size,
                               int lane) {
    const T* first = row + 8 * lane;
#pragma unroll
    for (int step = 0; step < STEPS; ++step)
      to.load(inside && step * (D / STEPS) < size - 8 * lane, first + step * (D / STEPS), step);
  }

  __device__ int key_of(int i) const { return i / 2 * 8 + 2 * t + i % 2; }

  __device__ void fetch_keys(const T* keys, int stride, int size, int start, int end) {
    for (int i = 0; i < 2; ++i)
      fetch(k[i], start + 8 * i + g < end, keys + int64_t(start + 8 * i + g) * stride, size, t);
  }

  __device__ void fetch_values(const T* values, int stride, int size, int start, int end) {
    for (int i = 0; i < 4; ++i)
      fetch(v[i], start + key_of(i) < end, values + int64_t(start + key_of(i)) * stride, size, g);
  }

  // The lower eight rows of the product are not used.
  __device__ void multiply_keys(float (&scores)[2][4]) const {
#pragma unroll
    for (int w = 0; w < D / 8; w += 2)
      for (int n = 0; n < 2; ++n)
        mma<T>(scores[n], {q.words[w], 0, q.words[w + 1], 0}, k[n].words[w], k[n].words[w + 1]);
  }

  __device__ void multiply_values(const float (&weights)[2][4]) {
    unsigned b0 = to_pair<T>(weights[0][0], weights[0][1]),
             b1 = to_pair<T>(weights[1][0], weights[1][1]);
    float decay[2];
    for (int i = 0; i < 2; ++i) decay[i] = __shfl_sync(~0u, softmax.decay[0], 4 * (2 * t + i));
#pragma unroll
    for (int w = 0; w < D / 16; ++w) {
      unsigned a[4];
      for (int i = 0; i < 4; ++i) {
        a[i] =
            __byte_perm(v[i / 2 * 2].words[w], v[i / 2 * 2 + 1].words[w], i % 2 ? 0x7632 : 0x5410);
        sums[w][i] *= decay[i % 2];
      }
      mma<T>(sums[w], a, b0, b1);
    }
  }

  template <int WARPS>
  __device__ void store(Partial<D> (*partials)[WARPS], int warp, int rows) const {
    float total = softmax.denominator(0);
    if (t == 0 && g < rows)
      partials[g][warp].peak = softmax.peak[0], partials[g][warp].total = total;
#pragma unroll
    for (int i = 0; i < D / 4; ++i) {
      int w = i / 4, row = 2 * t + i % 2;
      if (row < rows)
        partials[row][warp].sums[w / 4 * 64 + 8 * g + w % 4 * 2 + i % 4 / 2] = sums[w][i % 4];
    }
  }
};

__device__ inline int clamped(int64_t position, int64_t capacity) {
  return min(max(position, 0l), capacity);
}

// The warps of a cluster of PARTS blocks take steps of keys in turn. Each block merges its warps'
// results, and sends each query's to the block that writes it.
template <class T, class Start, class End, bool CAPPED, int D, int WARPS, int PARTS>
__global__ void __launch_bounds__(32 * WARPS, 1)
    cache_attention(Tensor<T, 5> query, Tensor<T, 4> key_cache, Tensor<T, 4> value_cache,
                    Tensor<Start, 1> starts, Tensor<End, 1> ends, Tensor<T, 5> output, float scale,
                    int window, float softcap) {
  constexpr int STRIDE = STEP * WARPS * PARTS;
  extern __shared__ __align__(32) char memory[];
  auto* of_blocks = reinterpret_cast<Partial<D>(*)[PARTS]>(memory);
  auto* of_warps = reinterpret_cast<Partial<D>(*)[WARPS]>(of_blocks + ROWS / PARTS);
  let_next_kernel_start();

  Stream<T, D> stream;
  int length = query.size[2], group = query.size[3], size = query.size[4], warp = threadIdx.x / 32;
  int64_t block = blockIdx.x / PARTS, capacity = key_cache.size[2];
  int first_row = peel(block, (length * group + ROWS - 1) / ROWS) * ROWS;
  int head = peel(block, query.size[1]), batch = block, part = blockIdx.x % PARTS;
  int rows = min(length * group - first_row, ROWS), row = first_row + min(stream.g, rows - 1);
  const T *keys = &key_cache(batch, head), *values = &value_cache(batch, head);
  // How many positions lie behind the first query, this lane's and the last.
  int first_lag = length - 1 - first_row / group, lag = length - 1 - row / group;
  int last_lag = length - 1 - (first_row + rows - 1) / group;
  if constexpr (PARTS > 1) sync_cluster();  // A block must have begun before another writes to it.
  wait_for_previous_kernel();

  int start = clamped(starts(batch), capacity), end = clamped(ends(batch), capacity);
  stream.fetch(stream.q, true, &query(batch, head, row / group, row % group), size, stream.t);
  int key = max(start, end - first_lag - window) + STEP * (warp * PARTS + part);
  int high = end - last_lag;
  int own_end = end - lag, own_start = max(start, own_end - window);
  stream.fetch_keys(keys, key_cache.stride[2], size, key, high);
  stream.fetch_values(values, value_cache.stride[2], size, key, high);
  for (; key < high; key += STRIDE) {
    float scores[2][4] = {};
    stream.multiply_keys(scores);
    stream.fetch_keys(keys, key_cache.stride[2], size, key + STRIDE, high);
    for (int i = 0; i < 4; ++i) {
      float& score = scores[i / 2][i % 2];
      score = CAPPED ? softcap * tanhf(score * (scale / softcap)) : score * scale;
      if (int own = key + stream.key_of(i); own < own_start || own >= own_end) score = -INF;
    }
    stream.softmax.fold(scores, LOG2_E);
    stream.multiply_values(scores);
    stream.fetch_values(values, value_cache.stride[2], size, key + STRIDE, high);
  }

  stream.store(of_warps, warp, rows);
  __syncthreads();
  for (int i = threadIdx.x; i < rows * D / 4; i += 32 * WARPS) {
    int row = i / (D / 4), feature = i % (D / 4) * 4;
    auto merged = merge<4>(of_warps[row], feature);
    auto* to = &of_blocks[row / PARTS][part];
    if constexpr (PARTS > 1) to = in_block(to, row % PARTS);
    store(&to->sums[feature], merged.sums);
    if (feature == 0) to->peak = merged.peak, to->total = merged.total;
  }
  if constexpr (PARTS > 1)
    sync_cluster();
  else
    __syncthreads();
  for (int i = threadIdx.x; i / (D / 4) * PARTS + part < rows; i += 32 * WARPS) {
    int row = first_row + i / (D / 4) * PARTS + part, feature = i % (D / 4) * 4;
    Packed<T, 4> result = merge<4>(of_blocks[i / (D / 4)], feature).result();
    result.store(feature < size, &output(batch, head, row / group, row % group) + feature);
  }
}
