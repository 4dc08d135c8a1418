// What a listed neuron does with its sum.
#pragma once

#include "common.cuh"

enum class Activation { none, relu, gelu, silu };

template <Activation ACTIVATION, class T>
__device__ float fire(float x, Tensor<T, 1> bias, int64_t neuron) {
  if (uint64_t(neuron) < bias.size[0]) x += float(bias(neuron));
  if (ACTIVATION == Activation::relu) return x < 0 ? 0 : x;
  if (ACTIVATION == Activation::gelu) return x * (0.5f + 0.5f * erff(x * 0.70710678f));
  if (ACTIVATION == Activation::silu) return x / (1 + expf(-x));
  return x;
}
