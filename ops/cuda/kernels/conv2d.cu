// An implicit product: (output pixels, channels * window) by (channels * window, filters).
#include "product.cuh"

struct Pair {
  int64_t y, x;
};

struct Tap {
  int64_t channel, y, x;
};

template <int R, int S>
__device__ Tap tap_of(uint64_t term) {
  return {int64_t(term / (R * S)), int(term % (R * S)) / S, int(term % (R * S)) % S};
}

template <class T, int R, int S>
struct Patches {
  Tensor<T, 4> input;
  int64_t first;
  Pair output_size, stride, padding, dilation;

  // A place in the input, or a step from one.
  struct Spot {
    int64_t offset, y, x;
    bool exists;
  };

  __device__ Spot spot(int dim, int64_t index, int64_t y, int64_t x) const {
    int64_t offset = index * input.stride[dim] + y * input.stride[2] + x * input.stride[3];
    return {offset, y, x, index < input.size[dim]};
  }

  template <class Layout>
  __device__ Spot line(int place) const {
    int64_t q = (first + place) % output_size.x, band = (first + place) / output_size.x;
    int64_t p = band % output_size.y, image = band / output_size.y;
    return spot(0, image, p * stride.y - padding.y, q * stride.x - padding.x);
  }

  __device__ Spot terms(int64_t term) const {
    Tap tap = tap_of<R, S>(term);
    return spot(1, tap.channel, tap.y * dilation.y, tap.x * dilation.x);
  }

  template <class Layout>
  __device__ Address<T> at(Spot corner, Spot step) const {
    uint64_t y = corner.y + step.y, x = corner.x + step.x;
    bool inside = corner.exists && step.exists && y < input.size[2] && x < input.size[3];
    return {input.data + corner.offset + step.offset, inside};
  }
};

template <class T, int R, int S>
struct Filters {
  Tensor<T, 4> weight;
  From filters, terms;

  template <class Layout>
  __device__ int64_t line(int place) const {
    return filters(place);
  }

  template <class Layout>
  __device__ Address<T> at(int64_t filter, int64_t term) const {
    Tap tap = tap_of<R, S>(term);
    bool inside = filter < weight.size[0] && term < weight.size[1] * R * S;
    return {Layout::WIDE ? &weight(filter) + term : &weight(filter, tap.channel, tap.y, tap.x),
            inside};
  }
};

template <class T, int R, int S, class Tile>
__global__ void __launch_bounds__(Tile::THREADS, Tile::BLOCKS)
    conv2d(Tensor<T, 4> input, Tensor<T, 4> weight, Tensor<T, 1> bias, Tensor<T, 4> output,
           Pair stride, Pair padding, Pair dilation) {
  follow_previous_kernel();
  auto [rows, cols] = Corner<Tile>(weight.size[0]);
  Pair size{output.size[2], output.size[3]};
  auto& sums =
      product<T, Tile>(Patches<T, R, S>{input, rows.first, size, stride, padding, dilation},
                       Filters<T, R, S>{weight, cols}, weight.size[1] * R * S);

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
