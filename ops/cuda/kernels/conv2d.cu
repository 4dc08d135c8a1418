// An implicit product: (output pixels, channels * window) by (channels * window, filters).
#include "product.cuh"

struct Pair {
  int64_t y, x;
};

template <class Int>
struct Tap {
  Int channel, y, x;
};

template <class Int, int R, int S>
__device__ Tap<Int> tap_of(Int term) {
  return {term / (R * S), unsigned(term % (R * S)) / S, unsigned(term % (R * S)) % S};
}

// Int is unsigned, and wraps around, so that a place in the padding lies far outside.
template <class T, class Int, int R, int S>
struct Patches {
  Tensor<T, 4> input;
  From pixels;
  Pair output_size, stride, padding, dilation;

  // A place in the input, or a step from one.
  struct Spot {
    Int offset, y, x;
    bool exists;
  };

  __device__ Spot spot(int dim, Int index, Int y, Int x) const {
    Int offset =
        index * Int(input.stride[dim]) + y * Int(input.stride[2]) + x * Int(input.stride[3]);
    return {offset, y, x, index < Int(input.size[dim])};
  }

  template <class Layout>
  __device__ Spot line(int place) const {
    Int pixel = pixels(place), q = pixel % Int(output_size.x), band = pixel / Int(output_size.x);
    Int p = band % Int(output_size.y), image = band / Int(output_size.y);
    return spot(0, image, p * stride.y - padding.y, q * stride.x - padding.x);
  }

  __device__ Spot terms(Int term) const {
    Tap<Int> tap = tap_of<Int, R, S>(term);
    return spot(1, tap.channel, tap.y * dilation.y, tap.x * dilation.x);
  }

  template <class Layout>
  __device__ Address<T> at(Spot corner, Spot step) const {
    bool inside = corner.y + step.y < Int(input.size[2]) & corner.x + step.x < Int(input.size[3]);
    return {input.data + (corner.offset + step.offset), corner.exists && step.exists && inside};
  }
};

template <class T, class Int, int R, int S>
struct Filters {
  Tensor<T, 4> weight;
  From filters;

  template <class Layout>
  __device__ Int line(int place) const {
    return filters(place);
  }

  __device__ Int terms(Int term) const { return term; }

  template <class Layout>
  __device__ Address<T> at(Int filter, Int term) const {
    auto [channel, y, x] = tap_of<Int, R, S>(term);
    Int tap =
        channel * Int(weight.stride[1]) + y * Int(weight.stride[2]) + x * Int(weight.stride[3]);
    Int offset = filter * Int(weight.stride[0]) + (Layout::WIDE ? term : tap);
    return {weight.data + offset,
            filter < Int(weight.size[0]) && term < Int(weight.size[1] * R * S)};
  }
};

template <class T, class Int, int R, int S, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    conv2d(Tensor<T, 4> input, Tensor<T, 4> weight, Tensor<T, 1> bias, Tensor<T, 4> output,
           Pair stride, Pair padding, Pair dilation) {
  follow_previous_kernel();
  auto [rows, cols] = Corner<Tile>(weight.size[0], blockIdx.x);
  Pair size{output.size[2], output.size[3]};
  auto& sums = product<T, Tile>(Patches<T, Int, R, S>{input, rows, size, stride, padding, dilation},
                                Filters<T, Int, R, S>{weight, cols}, weight.size[1] * R * S);

  // Adjacent threads store adjacent elements: filters, or else pixels.
  bool by_filter = output.stride[1] == 1;
  int down = min(by_filter ? Tile::THREADS / 16 : Tile::THREADS, Tile::M);
  int across = Tile::THREADS / down, side = by_filter ? threadIdx.x % across : threadIdx.x / down;
  for (int i = by_filter ? threadIdx.x / across : threadIdx.x % down; i < Tile::M; i += down) {
    int64_t band = rows(i) / size.x, image = band / size.y;
    if (image >= output.size[0]) break;
    T* pixel = &output(image, 0, band % size.y, rows(i) % size.x);
    for (int j = side; j < Tile::N && cols(j) < output.size[1]; j += across)
      pixel[cols(j) * output.stride[1]] = sums.element[i][j] + (bias ? float(bias(cols(j))) : 0);
  }
}
