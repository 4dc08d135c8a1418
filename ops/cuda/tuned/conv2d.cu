// With the channels last, TMA gathers the windows itself. A step takes 64 channels of one tap.
#include "persistent.cuh"

// Along one axis of the images.
template <int WINDOW_, int STRIDE, int PADDING, int DILATION_, int OUTPUTS_>
struct Axis {
  static constexpr int WINDOW = WINDOW_, DILATION = DILATION_, OUTPUTS = OUTPUTS_;

  __device__ static int corner(unsigned output) { return int(output % OUTPUTS) * STRIDE - PADDING; }
};

template <class Y, class X, class Tile>
struct Convolution : Dense<Tile> {
  static constexpr unsigned TAPS = Y::WINDOW * X::WINDOW;

  __device__ int term(int step) const { return step; }

  __device__ void load_left(Slot<> slot, int, unsigned pixel, unsigned step) const {
    unsigned band = pixel / X::OUTPUTS, tap = step % TAPS;
    tma_load_windows(slot.panel, this->left, slot.full, step / TAPS * PANEL, X::corner(pixel),
                     Y::corner(band), band / Y::OUTPUTS, tap % X::WINDOW * X::DILATION,
                     tap / X::WINDOW * Y::DILATION);
  }

  template <class Slot>
  __device__ void load_right(Slot slot, int, int filter, unsigned step) const {
    slot.load(this->right, step / TAPS * PANEL, step % TAPS, filter);
  }
};

// `output` is (images, pixels, filters), and `bias` is expanded to (all pixels, filters).
template <class T, class Y, class X, class Tile, int BIAS_WIDTH, bool MAPPED>
__global__ void __launch_bounds__(Tile::THREADS, 1)
    conv2d(const __grid_constant__ TensorMap input, const __grid_constant__ TensorMap weight,
           Tensor<T, 2> bias, const __grid_constant__ TensorMap output_map, Tensor<T, 3> output,
           int channels) {
  prepare<T, Tile>(input, weight);
  follow_previous_kernel();
  int pixels = output.size[0] * output.size[1], filters = output.size[2];
  int steps = (channels + PANEL - 1) / PANEL * Y::WINDOW * X::WINDOW;
  Convolution<Y, X, Tile> product{{input, weight, 1, pixels, filters, steps}};
  Addend<T, BIAS_WIDTH> extra{bias, 1, 1};
  if constexpr (MAPPED)
    multiply_tiles<T, Tile>(product, Staged<T>{output_map}, extra);
  else
    multiply_tiles<T, Tile>(product, Scattered<T, Y::OUTPUTS * X::OUTPUTS>{output}, extra);
}
