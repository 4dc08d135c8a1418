// One tile of a product. Its operands pass through a ring of stages in shared memory.
//
// Both operands are seen as (lines, terms): the left one's lines are the result's rows, and the
// right one's are its columns.
#pragma once

#include "common.cuh"
#include "ptx.cuh"

// Which way an operand's adjacent elements run, and whether they load 16 bytes at a time.
template <bool ALONG_TERMS_, bool WIDE_>
struct Layout {
  static constexpr bool ALONG_TERMS = ALONG_TERMS_, WIDE = WIDE_;
};

template <int BLOCK_M, int BLOCK_N, int BLOCK_K, int WARPS_M, int WARPS_N_, int STAGES_, bool TF32_,
          class LeftLayout, class RightLayout>
struct Tiling {
  static constexpr int M = BLOCK_M, N = BLOCK_N, K = BLOCK_K, STAGES = STAGES_;
  static constexpr int WARP_M = M / WARPS_M, WARP_N = N / WARPS_N_, WARPS_N = WARPS_N_;
  static constexpr int THREADS = 32 * WARPS_M * WARPS_N;
  // Blocks on each multiprocessor. Without this bound, ptxas saves registers by delaying loads.
  static constexpr int BLOCKS =
      M * N <= (LeftLayout::WIDE && RightLayout::WIDE ? 128 * 128 : 32 * 64) ? 2 : 1;
  static constexpr bool TF32 = TF32_;
  using Left = LeftLayout;
  using Right = RightLayout;
};

// The indices of a tile's lines or terms, from `first` on.
struct From {
  int64_t first;

  __device__ int64_t operator()(int64_t place) const { return first + place; }
};

// This block's rows and columns, in a result that has `n` columns.
template <class Tile>
struct Corner {
  From rows, cols;

  __device__ Corner(int64_t n, unsigned tile) {
    unsigned across = (n + Tile::N - 1) / Tile::N;
    rows = {int64_t(tile / across) * Tile::M}, cols = {int64_t(tile % across) * Tile::N};
  }
};

template <class T>
__device__ Tensor<T, 2> transposed(Tensor<T, 2> matrix) {
  return {matrix.data, {matrix.size[1], matrix.size[0]}, {matrix.stride[1], matrix.stride[0]}};
}

template <class T>
struct Address {
  const T* pointer;
  bool inside;
};

// A matrix whose lines and terms may be looked up. An index outside it reads as zero.
template <class T, class Lines, class Terms>
struct Operand {
  Tensor<T, 2> matrix;
  Lines lines;
  Terms terms;

  template <class Layout>
  __device__ Address<T> line(int place) const {
    int64_t index = lines(place),
            stride = Layout::WIDE && !Layout::ALONG_TERMS ? 1 : matrix.stride[0];
    return {matrix.data + index * stride, uint64_t(index) < matrix.size[0]};
  }

  template <class Layout>
  __device__ Address<T> at(Address<T> line, int64_t term) const {
    int64_t stride = Layout::WIDE && Layout::ALONG_TERMS ? 1 : matrix.stride[1];
    return {line.pointer + term * stride, line.inside && uint64_t(term) < matrix.size[1]};
  }
};

template <class T, class Lines>
__device__ Operand<T, Lines, From> operand(Tensor<T, 2> matrix, Lines lines) {
  return {matrix, lines, {0}};
}

template <class T, class Lines, class Terms>
__device__ Operand<T, Lines, Terms> operand(Tensor<T, 2> matrix, Lines lines, Terms terms) {
  return {matrix, lines, terms};
}

// An operand's part of a stage. It keeps the order of memory. A swizzle parts its rows' banks, or
// for float32, which is also read an element at a time, padding.
template <class T, int LINES, int TERMS, class Layout>
struct Slab {
  static constexpr bool ALONG_TERMS = Layout::ALONG_TERMS;
  static constexpr int ROWS = ALONG_TERMS ? LINES : TERMS, COLS = ALONG_TERMS ? TERMS : LINES;
  static constexpr bool SWIZZLED = sizeof(T) == 2;
  alignas(16) T element[ROWS][COLS + (SWIZZLED ? 0 : ALONG_TERMS ? 16 / sizeof(T) : 8)];

  __device__ T& operator()(int line, int term) {
    unsigned row = ALONG_TERMS ? line : term, col = ALONG_TERMS ? term : line;
    constexpr int SPAN = COLS < 64 ? COLS : 64;
    return element[row][SWIZZLED ? col ^ row % 8 * SPAN / 64 * 8 : col];
  }

  // 16 lines by 32 bytes of terms: one of `mma`'s `a`, or if RIGHT two of its `b`. Each `b` must
  // land in adjacent registers, or every `mma` waits for moves.
  template <bool RIGHT>
  __device__ void fragment(unsigned (&a)[4], int line, int term) {
    auto quarter = [&](int i, int lines, int terms) {
      int down = RIGHT ? i / 2 : i % 2, along = RIGHT ? i % 2 : i / 2;
      return &(*this)(line + 8 * down + lines, term + along * (16 / sizeof(T)) + terms);
    };
    int lane = threadIdx.x % 32;
    if constexpr (ALONG_TERMS)
      load_matrices(a, quarter(lane / 8, lane % 8, 0));
    else if constexpr (sizeof(T) == 2)
      load_matrices<true>(a, quarter(lane / 8, 0, lane % 8));
    else
      for (int i = 0; i < 4; ++i) a[i] = __float_as_uint(*quarter(i, lane / 4, lane % 4));
    if constexpr (sizeof(T) == 4)
      for (unsigned& bits : a) bits = to_tf32(__uint_as_float(bits));
  }
};

// A thread's share of filling an operand's slabs, one step of the sum after another.
template <class T, class Tile, int LINES, class Layout, class Source>
class Loader {
  using Target = Slab<T, LINES, Tile::K, Layout>;
  static constexpr bool ALONG_TERMS = Layout::ALONG_TERMS;
  static constexpr int WIDTH = Layout::WIDE ? 16 / sizeof(T) : 1, USUAL = Layout::WIDE ? 8 : 32;
  // More lanes share a row where the rows are too few to go round.
  static constexpr int LEAST = Tile::THREADS / Target::ROWS, SPAN = LEAST < USUAL ? USUAL : LEAST;
  static constexpr int LANES = Target::COLS / WIDTH < SPAN ? Target::COLS / WIDTH : SPAN;
  static constexpr int DOWN = Target::ROWS * LANES / Tile::THREADS;
  static constexpr int ACROSS = Target::COLS / WIDTH / LANES;
  static constexpr int MY_LINES = ALONG_TERMS ? DOWN : ACROSS, MY_TERMS = DOWN * ACROSS / MY_LINES;
  static_assert(Target::ROWS * LANES % Tile::THREADS == 0, "a slab is too small for the threads");

  const Source& source;
  int64_t next, end;
  decltype(source.template line<Layout>(0)) lines[MY_LINES];
  decltype(source.terms(0)) terms[MY_TERMS];
  T held[MY_LINES][MY_TERMS];

  __device__ static int row(int i) { return threadIdx.x / LANES + i * (Tile::THREADS / LANES); }
  __device__ static int col(int i) { return (threadIdx.x % LANES + i * LANES) * WIDTH; }
  __device__ static int line(int i) { return ALONG_TERMS ? row(i) : col(i); }
  __device__ static int term(int i) { return ALONG_TERMS ? col(i) : row(i); }

  __device__ void look_ahead() {
#pragma unroll
    for (int j = 0; j < MY_TERMS; ++j) terms[j] = source.terms(next + term(j));
  }

  __device__ Address<T> address(int i, int j) const {
    auto [pointer, inside] = source.template at<Layout>(lines[i], terms[j]);
    return {pointer, inside && next < end};
  }

 public:
  __device__ Loader(const Source& source, int64_t begin, int64_t end)
      : source(source), next(begin), end(end) {
#pragma unroll
    for (int i = 0; i < MY_LINES; ++i) lines[i] = source.template line<Layout>(line(i));
    look_ahead();
  }

  // Single elements pass through registers. All of them load before the first is stored.
  __device__ void read() {
    if constexpr (!Layout::WIDE)
#pragma unroll
      for (int i = 0; i < MY_LINES; ++i)
#pragma unroll
        for (int j = 0; j < MY_TERMS; ++j)
          held[i][j] = address(i, j).inside ? *address(i, j).pointer : T(0.0f);
  }

  __device__ void write(Target& slab) {
#pragma unroll
    for (int i = 0; i < MY_LINES; ++i)
#pragma unroll
      for (int j = 0; j < MY_TERMS; ++j) {
        T& target = slab(line(i), term(j));
        if constexpr (Layout::WIDE)
          copy_async(&target, address(i, j).pointer, address(i, j).inside);
        else
          target = held[i][j];
      }
    next += Tile::K;
    look_ahead();
  }
};

template <class T, class Tile>
struct Stage {
  Slab<T, Tile::M, Tile::K, typename Tile::Left> left;
  Slab<T, Tile::N, Tile::K, typename Tile::Right> right;

  // Adds to a warp's fragments of the result, which start at (row, col).
  template <int DOWN, int ACROSS>
  __device__ void multiply(float (&d)[DOWN][ACROSS][4], int row, int col) {
    if constexpr (sizeof(T) == 2 || Tile::TF32) {
#pragma unroll
      for (int term = 0; term < Tile::K; term += 32 / sizeof(T)) {
        unsigned a[DOWN][4], b[4];
#pragma unroll
        for (int i = 0; i < DOWN; ++i) left.template fragment<false>(a[i], row + 16 * i, term);
#pragma unroll
        for (int j = 0; j < ACROSS; j += 2) {
          right.template fragment<true>(b, col + 8 * j, term);
#pragma unroll
          for (int i = 0; i < DOWN; ++i) {
            mma<T>(d[i][j], a[i], b[0], b[1]);
            mma<T>(d[i][j + 1], a[i], b[2], b[3]);
          }
        }
      }
    } else {  // Tensor cores have no float32 of full precision.
      row += threadIdx.x % 32 / 4, col += threadIdx.x % 4 * 2;
#pragma unroll 4
      for (int term = 0; term < Tile::K; ++term)
#pragma unroll
        for (int i = 0; i < 2 * DOWN; ++i)
#pragma unroll
          for (int j = 0; j < 2 * ACROSS; ++j)
            d[i / 2][j / 2][i % 2 * 2 + j % 2] +=
                left(row + 8 * i, term) * right(col + j / 2 * 8 + j % 2, term);
    }
  }
};

// A tile's result. It takes the stages' place in shared memory.
template <class Tile>
struct Sums {
  alignas(16) float element[Tile::M][Tile::N + 8];
};

// The sum over the terms from `begin`, a multiple of Tile::K, to `end`, which is one or the last.
template <class T, class Tile, class Left, class Right>
__device__ Sums<Tile>& product(const Left& left, const Right& right, int64_t end,
                               int64_t begin = 0) {
  extern __shared__ __align__(1024) char shared[];
  auto* ring = reinterpret_cast<Stage<T, Tile>*>(shared);
  Loader<T, Tile, Tile::M, typename Tile::Left, Left> lefts(left, begin, end);
  Loader<T, Tile, Tile::N, typename Tile::Right, Right> rights(right, begin, end);
  auto fill = [&](int stage) {
    lefts.read(), rights.read();
    lefts.write(ring[stage].left), rights.write(ring[stage].right);
    commit_copies();
  };
#pragma unroll 1
  for (int stage = 0; stage < Tile::STAGES - 1; ++stage) fill(stage);

  int warp = threadIdx.x / 32, lane = threadIdx.x % 32, spent = Tile::STAGES - 1;
  int row = warp / Tile::WARPS_N * Tile::WARP_M, col = warp % Tile::WARPS_N * Tile::WARP_N;
  float d[Tile::WARP_M / 16][Tile::WARP_N / 8][4] = {};
#pragma unroll 1
  for (int64_t term = begin; term < end; term += Tile::K) {
    int stage = spent == Tile::STAGES - 1 ? 0 : spent + 1;
    wait_for_copies<Tile::STAGES - 2>();
    __syncthreads();
    fill(spent);
    ring[stage].multiply(d, row, col);
    spent = stage;
  }
  wait_for_copies<0>();
  __syncthreads();

  auto& sums = *reinterpret_cast<Sums<Tile>*>(shared);
#pragma unroll
  for (int i = 0; i < Tile::WARP_M / 8; ++i)
#pragma unroll
    for (int j = 0; j < Tile::WARP_N / 8; ++j)
      store(&sums.element[row + 8 * i + lane / 4][col + 8 * j + lane % 4 * 2],
            Vector<float, 2>{d[i / 2][j][i % 2 * 2], d[i / 2][j][i % 2 * 2 + 1]});
  __syncthreads();
  return sums;
}

struct Unchanged {
  __device__ float operator()(float sum, int64_t, int64_t) const { return sum; }
};

// Stores `finish(sum, row, col)` for adjacent sums, as far as they lie inside.
template <class T, int WIDTH, class Finish>
__device__ void store_run(Tensor<T, 2> output, int64_t row, int64_t col, Vector<float, WIDTH> x,
                          Finish finish) {
  int64_t last = output.size[1] - 1;
  if (uint64_t(row) >= output.size[0] || col > last) return;
#pragma unroll
  for (int i = 0; i < WIDTH; ++i) x[i] = finish(x[i], row, min(col + i, last));
  T* start = &output(row, col);
  Vector<T, WIDTH> values = cast<T>(x);
  // The compiler would merge a plain store with those below, and so take it apart.
  if (output.stride[1] == 1 && col + WIDTH - 1 <= last && uint64_t(start) % 16 == 0)
    return store_if<16>(true, start, reinterpret_cast<unsigned*>(&values));
#pragma unroll
  for (int i = 0; i < WIDTH; ++i)
    if (col + i <= last) output(row, col + i) = values[i];
}

template <class T, class Tile, class Rows, class Finish = Unchanged>
__device__ void store_tile(Tensor<T, 2> output, Rows rows, From cols, const Sums<Tile>& sums,
                           Finish finish = {}) {
  constexpr int WIDTH = 16 / sizeof(T);
  for (int at = threadIdx.x * WIDTH; at < Tile::M * Tile::N; at += Tile::THREADS * WIDTH) {
    int i = at / Tile::N, j = at % Tile::N;
    store_run(output, rows(i), cols(j), load<WIDTH>(&sums.element[i][j]), finish);
  }
}
