#pragma once

struct __half {
  _Float16 value;

  __half() = default;
  __half(float x) : value(x) {}
  operator float() const { return value; }
};
using half = __half;
using __half2 = emulated::Two<half>;
using half2 = __half2;

inline half __float2half(float x) { return x; }
inline half __float2half_rn(float x) { return x; }
inline float __half2float(half x) { return x; }
inline half2 __floats2half2_rn(float x, float y) { return {x, y}; }
inline half2 __float22half2_rn(float2 pair) { return {pair.x, pair.y}; }
inline float2 __half22float2(half2 pair) { return {pair.x, pair.y}; }
inline half __ushort_as_half(unsigned short x) { return __builtin_bit_cast(half, x); }
