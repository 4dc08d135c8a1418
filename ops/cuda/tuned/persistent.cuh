// Persistent blocks walk the tiles of a 16-bit product.
//
// One thread feeds a ring of stages by TMA, and the blocks of a cluster share what they all need.
// Each other warpgroup multiplies 64 rows, and stores a tile during the first steps of its next.
#pragma once

#include "../kernels/common.cuh"
#include "panels.cuh"

// A cluster's tiles lie below each other. If ONCE, no other tile needs a tile's right operand. An
// operand is transposed if its terms are not the adjacent elements.
template <int BLOCK_M, int BLOCK_N, int CLUSTER_, int STAGES_, bool ONCE_, bool LEFT_TRANSPOSED_,
          bool RIGHT_TRANSPOSED_>
struct Schedule {
  static constexpr int M = BLOCK_M, N = BLOCK_N, DOWN = M / PANEL, ACROSS = N / PANEL;
  static constexpr int CLUSTER = CLUSTER_, STAGES = STAGES_, THREADS = 128 * (1 + DOWN);
  static constexpr bool ONCE = ONCE_;
  static constexpr bool LEFT_TRANSPOSED = LEFT_TRANSPOSED_, RIGHT_TRANSPOSED = RIGHT_TRANSPOSED_;
};

template <class T, class Tile>
struct Storage {
  struct {
    T left[Tile::DOWN][PANEL * PANEL], right[Tile::ACROSS][PANEL * PANEL];
  } ring[Tile::STAGES];
  T staging[4 * Tile::DOWN][2][16 * PANEL];  // Two for each warp, in turn.
  Barrier full[Tile::STAGES], empty[Tile::STAGES];
};

template <class T, class Tile>
__device__ Storage<T, Tile>& storage() {
  extern __shared__ __align__(1024) char shared[];
  return *reinterpret_cast<Storage<T, Tile>*>(shared);
}

struct Place {
  int batch, row, col;
};

// Where a panel lands, in each of the cluster's SHARERS blocks or else in this one.
template <int SHARERS = 1, bool ONCE = false>
struct Slot {
  void* panel;
  Barrier& full;

  __device__ void load(const TensorMap& map, int x, int y, int z) const {
    if constexpr (SHARERS > 1)
      tma_multicast(panel, map, full, (1 << SHARERS) - 1, x, y, z);
    else if constexpr (ONCE)
      tma_load_once(panel, map, full, x, y, z);
    else
      tma_load(panel, map, full, x, y, z);
  }

  template <bool TRANSPOSED>
  __device__ void load(const TensorMap& map, int batch, int line, int term) const {
    load(map, TRANSPOSED ? line : term, TRANSPOSED ? term : line, batch);
  }
};

// A warp's 16 rows by 64 columns, in 16-bit pairs: four of `mma`'s fragments `a`.
struct Piece {
  unsigned pairs[4][4];

  template <class T>
  __device__ void put(T* panel) const {
    int lane = threadIdx.x % 32;
#pragma unroll
    for (int i = 0; i < 4; ++i)
      store_matrices(panel + swizzled(lane % 16, 16 * i + lane / 16 * 8), pairs[i]);
  }

  // Calls `visit(pair, row, col)`.
  template <class Visit>
  __device__ void each(Place at, Visit visit) {
    int row = at.row + threadIdx.x % 32 / 4, col = at.col + threadIdx.x % 4 * 2;
#pragma unroll
    for (int i = 0; i < 16; ++i) visit(pairs[i / 4][i % 4], row + i % 2 * 8, col + i / 2 * 8);
  }
};

template <class T>
__device__ Vector<T, 2>& halves(unsigned& pair) {
  return reinterpret_cast<Vector<T, 2>&>(pair);
}

// A result that TMA stores.
template <class T>
struct Staged {
  const TensorMap& map;
  int turn = 0;

  __device__ void store(Piece& piece, Place at, T (&staging)[2][16 * PANEL]) {
    int lane = threadIdx.x % 32;
    T* panel = staging[turn ^= 1];
    if (lane == 0) wait_for_stores<1>();
    __syncwarp();
    piece.put(panel);
    fence_async_proxy();
    __syncwarp();
    if (lane == 0) tma_store(map, panel, at.col, at.row, at.batch), commit_stores();
  }
};

// A result in any layout, as (batch, rows, columns). If RUN is not 0, the rows run on through the
// batch, in which each matrix has RUN of them, and adjacent lanes store adjacent rows.
template <class T, int RUN = 0>
struct Scattered {
  Tensor<T, 3> tensor;

  __device__ void store(Piece& piece, Place at, T (&staging)[2][16 * PANEL]) {
    constexpr int DOWN = RUN ? 16 : 1, ACROSS = 32 / DOWN;
    int top = threadIdx.x % DOWN, left = threadIdx.x % 32 / DOWN;
    __syncwarp();
    piece.put(staging[0]);
    __syncwarp();
#pragma unroll 4
    for (int i = 0; i < 16; i += DOWN) {
      unsigned batch = at.batch, row = at.row + top + i;
      if constexpr (RUN) batch = row / RUN, row %= RUN;
      int rest =
          batch < tensor.size[0] && row < tensor.size[1] ? tensor.size[2] - at.col - left : 0;
      T* target = &tensor(batch, row, at.col + left);
#pragma unroll 8
      for (int j = 0; j < PANEL; j += ACROSS, target += ACROSS * tensor.stride[2]) {
        unsigned bits = reinterpret_cast<unsigned short&>(staging[0][swizzled(top + i, left + j)]);
        store_if<2>(j < rest, target, &bits);
      }
    }
  }
};

// beta * matrix + alpha * sum. WIDTH of its elements load at once, and with 0 there is none.
template <class T, int WIDTH>
struct Addend {
  static constexpr bool EXISTS = WIDTH > 0;
  Tensor<T, 2> matrix;
  float beta, alpha;

  __device__ void load(Piece& piece, Place at) const {
    if constexpr (EXISTS)
      piece.each(at, [&](unsigned& pair, int row, int col) {
        int m = matrix.size[0], n = matrix.size[1];
        pair = 0;
        if (WIDTH == 2 && row < m && col < n) pair = *(const unsigned*)(&matrix(row) + col);
        for (int i = 0; WIDTH == 1 && i < 2; ++i)
          if (row < m && col + i < n) halves<T>(pair)[i] = matrix(row, col + i);
      });
  }

  __device__ unsigned add(unsigned pair, float first, float second) const {
    if (!EXISTS) return to_pair<T>(first, second);
    auto [x, y] = cast<float>(halves<T>(pair)).element;
    return to_pair<T>(beta * x + alpha * first, beta * y + alpha * second);
  }
};

// Where a panel lies outside a dimension of `size`. TMA needs an aligned start even there.
__device__ inline int beyond(int size) { return (size + PANEL - 1) / PANEL * PANEL; }

// The product of two batches of matrices. Another kind of product hides some of these functions.
template <class Tile>
struct Dense {
  const TensorMap &left, &right;
  int batches, m, n, steps;

  // The row of the left operand and of the result that a panel starts at.
  __device__ int row(int place) const { return place; }

  __device__ int term(int step) const { return step * PANEL; }

  __device__ void load_left(Slot<> slot, int batch, int row, int term) const {
    slot.load<Tile::LEFT_TRANSPOSED>(left, batch, row, term);
  }

  template <class Slot>
  __device__ void load_right(Slot slot, int batch, int col, int term) const {
    slot.template load<Tile::RIGHT_TRANSPOSED>(right, batch, col, term);
  }

  // Work for the three warps that neither load nor multiply.
  __device__ void beside(int warp) const {}
};

// Calls `visit(place)` for this block's tiles. Those that run together form a patch, whose operands
// the L2 cache holds.
template <class Tile, class Product, class Visit>
__device__ void each_tile(const Product& product, Visit visit) {
  constexpr unsigned M = Tile::M * Tile::CLUSTER, N = Tile::N, GROUP = 2048 / M;
  unsigned down = (product.m + M - 1) / M, across = (product.n + N - 1) / N;
  unsigned tiles = product.batches * down * across, rank = blockIdx.x % Tile::CLUSTER;
#pragma unroll 1
  for (unsigned tile = blockIdx.x / Tile::CLUSTER; tile < tiles;
       tile += gridDim.x / Tile::CLUSTER) {
    unsigned inside = tile % (down * across), top = inside / (GROUP * across) * GROUP;
    unsigned height = min(down - top, GROUP), rest = inside - top * across;
    int row = (top + rest % height) * M + rank * Tile::M;
    int col = rest / height * N;
    visit(Place{int(tile / (down * across)), row, col});
  }
}

template <class T, class Tile, class Product>
__device__ void feed(const Product& product) {
  auto& memory = storage<T, Tile>();
  int rank = blockIdx.x % Tile::CLUSTER;
  Turn<Tile::STAGES> turn;
  each_tile<Tile>(product, [&](Place at) {
    int rows[Tile::DOWN];
#pragma unroll
    for (int i = 0; i < Tile::DOWN; ++i) rows[i] = product.row(at.row + i * PANEL);
#pragma unroll 1
    for (int step = 0; step < product.steps; ++step, turn.advance()) {
      auto& stage = memory.ring[turn.stage];
      Barrier& landed = memory.full[turn.stage];
      int term = product.term(step);
      memory.empty[turn.stage].wait(turn.parity ^ 1);
      landed.arrive_expecting(sizeof(stage));
#pragma unroll
      for (int i = 0; i < Tile::DOWN; ++i)
        product.load_left(Slot<>{stage.left[i], landed}, at.batch, rows[i], term);
#pragma unroll
      for (int j = 0; j < Tile::ACROSS; ++j)
        if (j % Tile::CLUSTER == rank)
          product.load_right(Slot<Tile::CLUSTER, Tile::ONCE>{stage.right[j], landed}, at.batch,
                             at.col + j * PANEL, term);
    }
  });
}

template <class T, class Tile, class Product, class Output, class Addend>
__device__ void consume(const Product& product, Output output, const Addend& addend, int warp) {
  auto& memory = storage<T, Tile>();
  int lane = threadIdx.x % 32, spent = 0;
  Turn<Tile::STAGES> turn;
  float d[Tile::N / 8][4];

  auto release = [&] {
    if constexpr (Tile::CLUSTER == 1) {
      if (lane == 0) memory.empty[spent].arrive();
    } else if (lane < Tile::CLUSTER) {
      memory.empty[spent].arrive_at(lane);
    }
  };
  auto multiply = [&](bool first) {
    auto& stage = memory.ring[turn.stage];
    memory.full[turn.stage].wait(turn.parity);
    fence_wgmma();
#pragma unroll
    for (int term = 0; term < PANEL; term += 16)
      wgmma<T, Tile::LEFT_TRANSPOSED, Tile::RIGHT_TRANSPOSED>(
          d, describe<PANEL, Tile::LEFT_TRANSPOSED>(stage.left[warp / 4], term),
          describe<PANEL, Tile::RIGHT_TRANSPOSED>(stage.right, term), term || !first);
    commit_wgmma();
    if (!first) wait_for_wgmma<1>(), release();
    spent = turn.stage;
    turn.advance();
  };

  // These registers hold the last tile's result until it is stored, and then this tile's addend.
  // Its loads come after all stores, whose fence would wait for them.
  constexpr int BUSY_STEPS = Tile::ACROSS * (1 + Addend::EXISTS);
  Piece held[Tile::ACROSS];
  Place last{-1};
  auto piece_of = [](Place at, int j) { return Place{at.batch, at.row, at.col + j * PANEL}; };
  auto store_piece = [&](int j) {
    if (last.batch >= 0) output.store(held[j], piece_of(last, j), memory.staging[warp]);
  };
  each_tile<Tile>(product, [&](Place at) {
    at.row = product.row(at.row + warp / 4 * PANEL) + warp % 4 * 16;
#pragma unroll
    for (int j = 0; j < BUSY_STEPS; ++j) {
      if (j == 0 || j < product.steps) multiply(j == 0);
      if (j < Tile::ACROSS)
        store_piece(j);
      else
        addend.load(held[j - Tile::ACROSS], piece_of(at, j - Tile::ACROSS));
    }
#pragma unroll 1
    for (int step = BUSY_STEPS; step < product.steps; ++step) multiply(false);
    wait_for_wgmma<0>();
    pin(d);
    release();
#pragma unroll
    for (int i = 0; i < Tile::N / 4; ++i) {
      unsigned& pair = held[i / 16].pairs[i / 4 % 4][i % 4];
      pair = addend.add(pair, d[i / 2][i % 2 * 2], d[i / 2][i % 2 * 2 + 1]);
    }
    last = at;
  });
#pragma unroll
  for (int j = 0; j < Tile::ACROSS; ++j) store_piece(j);
  wait_for_stores<0>();
}

// It touches no tensor, so a kernel can call it before it waits for the previous one.
template <class T, class Tile>
__device__ void prepare(const TensorMap& left, const TensorMap& right) {
  if (threadIdx.x == 0) {
    prefetch_map(left), prefetch_map(right);
    for (Barrier& barrier : storage<T, Tile>().full) barrier.init(1);
    for (Barrier& barrier : storage<T, Tile>().empty) barrier.init(4 * Tile::DOWN * Tile::CLUSTER);
    fence_barrier_init();
  }
  __syncthreads();
  if (Tile::CLUSTER > 1) meet_cluster();
}

template <class T, class Tile, class Product, class Output, class Extra = Addend<T, 0>>
__device__ void multiply_tiles(const Product& product, Output output, const Extra& addend = {}) {
  // Through the shuffle, the compiler knows that a warp's lanes agree.
  int warp = __shfl_sync(~0u, threadIdx.x / 32, 0);
  if (warp < 4) {
    if constexpr (Tile::DOWN > 1) shrink_registers<Tile::DOWN == 2 ? 40 : 32>();
    if (warp > 0)
      product.beside(warp - 1);
    else if (elected())
      feed<T, Tile>(product);
    __syncwarp();
  } else {
    if constexpr (Tile::DOWN > 1) grow_registers<Tile::DOWN == 2 ? 232 : 160>();
    consume<T, Tile>(product, output, addend, warp - 4);
  }
  if (Tile::CLUSTER > 1) meet_cluster();  // Others may still arrive at this block's barriers.
}
