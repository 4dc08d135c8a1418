#pragma once

struct __nv_bfloat16 {
  unsigned short bits;

  __nv_bfloat16() = default;
  __nv_bfloat16(float x) {
    unsigned wide = __float_as_uint(x);
    bits = isnan(x) ? 0x7fff : (wide + 0x7fff + (wide >> 16 & 1)) >> 16;  // To the nearest even.
  }
  operator float() const { return __uint_as_float(unsigned(bits) << 16); }
};
using nv_bfloat16 = __nv_bfloat16;
using __nv_bfloat162 = emulated::Two<nv_bfloat16>;
using nv_bfloat162 = __nv_bfloat162;

inline nv_bfloat16 __float2bfloat16(float x) { return x; }
inline nv_bfloat16 __float2bfloat16_rn(float x) { return x; }
inline float __bfloat162float(nv_bfloat16 x) { return x; }
inline nv_bfloat162 __floats2bfloat162_rn(float x, float y) { return {x, y}; }
inline nv_bfloat162 __float22bfloat162_rn(float2 pair) { return {pair.x, pair.y}; }
inline float2 __bfloat1622float2(nv_bfloat162 pair) { return {pair.x, pair.y}; }
