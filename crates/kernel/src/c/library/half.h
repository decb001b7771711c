// Conversions between f32 and the bits of the 16-bit floats. To round to even, they add just under half of the last
// place that is kept, and that place's own bit.

//: widen_f16
INLINE f32 widen_f16(u16 a) {
  u32 sign = (a & 0x8000u) << 16, size = a & 0x7fffu;
  if (size < 0x400) return bitcast_u32_f32(sign | bitcast_f32_u32(size * 0x1p-24f));
  u32 rebias = size < 0x7c00 ? 0x38000000 : 0x70000000, quiet = size > 0x7c00 ? 0x400000 : 0;
  return bitcast_u32_f32(sign | quiet | ((size << 13) + rebias));
}

//: narrow_f16
INLINE u16 narrow_f16(f32 a) {
  u32 bits = bitcast_f32_u32(a), sign = bits >> 16 & 0x8000, size = bits & 0x7fffffff;
  if (a != a) return sign | 0x7e00 | (size >> 13 & 0x3ff);
  if (abs_f32(a) >= 0x1p16f) return sign | 0x7c00;
  if (abs_f32(a) < 0x1p-14f) return sign | (u32)roundtieseven_f32(abs_f32(a) * 0x1p24f);
  return sign | (size - 0x38000000 + 0xfff + (size >> 13 & 1)) >> 13;
}

//: widen_bf16
INLINE f32 widen_bf16(u16 a) { return bitcast_u32_f32((u32)a << 16); }

//: narrow_bf16
INLINE u16 narrow_bf16(f32 a) {
  u32 bits = bitcast_f32_u32(a);
  return (a != a ? bits | 0x400000 : bits + 0x7fff + (bits >> 16 & 1)) >> 16;
}

//: F16C
// Four halves fill only part of a register, which takes a compiler that can put them there.
#ifdef __F16C__
#define F16C (LANES == 4 ? GCC_AVX(16) : AVX(4 * LANES))
#else
#define F16C 0
#endif

//: vwiden_f16
INLINE vec_f32 vwiden_f16(vec_u16 a) {
#if F16C
  vec_f32 result;
  __asm__("vcvtph2ps %1, %0" : "=v"(result) : "vm"(a));
  return result;
#else
  return LANEWISE(vec_f32, widen_f16(a[i]));
#endif
}

//: vnarrow_f16
INLINE vec_u16 vnarrow_f16(vec_f32 a) {
#if F16C
  enum { to_nearest_even };
  vec_u16 result;
  __asm__("vcvtps2ph %2, %1, %0" : "=v"(result) : "v"(a), "i"(to_nearest_even));
  return result;
#else
  return LANEWISE(vec_u16, narrow_f16(a[i]));
#endif
}

//: vwiden_bf16
INLINE vec_f32 vwiden_bf16(vec_u16 a) { return (vec_f32)(resize_u16_u32(a) << 16); }

//: vnarrow_bf16
INLINE vec_u16 vnarrow_bf16(vec_f32 a) {
  vec_u32 bits = (vec_u32)a;
  return resize_u32_u16(pick_u32(a != a, bits | 0x400000, bits + 0x7fff + (bits >> 16 & 1)) >> 16);
}
