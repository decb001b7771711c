// Conversions between vectors. GCC splits or scalarises most that change the element's size, so it is told the
// instruction; Clang needs no help.

//: GCC_AVX
#ifdef __clang__
#define GCC_AVX(bytes) 0
#else
#define GCC_AVX(bytes) (AVX(bytes) && __GNUC__ >= 12)
#endif

//: resize if widening
INLINE vec_$T2 resize_$T_$T2(vec_$T a) {
  vec_$T2 result;
#if GCC_AVX($BYTES2) && $BYTES >= 4 && $SIGNED
  __asm__("vpmovsx$X$X2 %1, %0" : "=v"(result) : "vm"(a));
#elif GCC_AVX($BYTES2) && $BYTES >= 4
  __asm__("vpmovzx$X$X2 %1, %0" : "=v"(result) : "vm"(a));
#else
  result = resize_$WIDER_$T2(__builtin_convertvector(a, vec_$WIDER));
#endif
  return result;
}

//: resize if narrowing
INLINE vec_$T2 resize_$T_$T2(vec_$T a) {
  vec_$T2 result;
#if GCC_AVX($BYTES) && X86 == 64 && $BYTES2 >= 4
  __asm__("vpmov$X$X2 %1, %0" : "=v"(result) : "v"(a));
#elif GCC_AVX($BYTES)
  typedef $T2 parts __attribute__((vector_size($BYTES)));
#define ITEM(i) i * ($BITS / $BITS2)
  result = __builtin_shufflevector((parts)a, (parts)a, $ITEMS);
#undef ITEM
#else
  result = resize_$NARROWER_$T2(__builtin_convertvector(a, vec_$NARROWER));
#endif
  return result;
}

//: resize
INLINE vec_$T2 resize_$T_$T2(vec_$T a) { return (vec_$T2)a; }

//: convert
// To or from floats. A float that becomes an integer must be in range.
INLINE vec_$T2 convert_$T_$T2(vec_$T a) {
  vec_$T2 result;
#if GCC_AVX($BYTES2) && $BITS == 32 && $BITS2 == 64 && $FLOAT
  __asm__("vcvtps2pd %1, %0" : "=v"(result) : "v"(a));
#elif GCC_AVX($BYTES2) && $BITS == 32 && $BITS2 == 64 && $SIGNED
  __asm__("vcvtdq2pd %1, %0" : "=v"(result) : "v"(a));
#elif GCC_AVX($BYTES) && $BITS == 64 && $BITS2 == 32 && $FLOAT && $FLOAT2
  __asm__("vcvtpd2ps %1, %0" : "=v"(result) : "v"(a));
#elif GCC_AVX($BYTES) && $BITS == 64 && $BITS2 == 32 && $SIGNED2
  __asm__("vcvttpd2dq %1, %0" : "=v"(result) : "v"(a));
#else
  result = __builtin_convertvector(a, vec_$T2);
#endif
  return result;
}

//: vsaturate if narrowing
// Both ends of the integer's range are exact as floats.
INLINE vec_$T2 vsaturate_$T_$T2(vec_$T a) {
  vec_$T low = splat_$T(($T)$MIN2), high = splat_$T(($T)$MAX2);
#if $SIGNED2
  a = (vec_$T)((vec_$S)a & (vec_$S)(a == a));
#endif
#if AVX($BYTES)
  __asm__("vmax$P %1, %0, %0" : "+v"(a) : "v"(low));
  __asm__("vmin$P %1, %0, %0" : "+v"(a) : "v"(high));
#else
  a = pick_$T(a > low, a, low);
  a = pick_$T(a < high, a, high);
#endif
  return resize_$PROMOTED2_$T2(convert_$T_$PROMOTED2(a));
}

//: vsaturate
// The greatest integer rounds up as a float, so whatever is below it converts.
INLINE vec_$T2 vsaturate_$T_$T2(vec_$T a) {
#if AVX($BYTES) && $BITS == 32 && $BITS2 == 32 && $SIGNED2
  // The instruction gives the least integer for all that it cannot convert.
  vec_$T2 converted;
  __asm__("vcvttps2dq %1, %0" : "=v"(converted) : "v"(a));
  return (converted ^ (vec_$T2)(a >= splat_$T(($T)$MAX2))) & (vec_$T2)(a == a);
#else
  vec_$T2 under = (vec_$T2)(a <= splat_$T(($T)$MIN2)), over = (vec_$T2)(a >= splat_$T(($T)$MAX2));
  vec_$T inside = (vec_$T)((vec_$T2)a & (vec_$T2)(a == a) & ~(under | over));
  return convert_$T_$T2(inside) | (under & $MIN2) | (over & $MAX2);
#endif
}

//: float_ramp
// Few machines convert vectors of 64-bit integers, and indices seldom need them.
INLINE vec_$T2 float_ramp_$T_$T2($T first, i32 stride) {
  if (LIKELY((u64)first < 1u << 30 && ($SIGNED || stride >= 0))) return convert_i32_$T2(ramp_i32(first, stride));
  return LANEWISE(vec_$T2, ($T)((u64)first + (u64)(i * stride)));
}
