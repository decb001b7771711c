// Vector operations that are more than a C operator. Assembly names an instruction for every width at once, where
// intrinsics would need a header that takes longer to compile than any kernel.

//: vabs if float
INLINE vec_$T vabs_$T(vec_$T a) { return (vec_$T)((vec_$U)a << 1 >> 1); }

//: vabs if signed
INLINE vec_$T vabs_$T(vec_$T a) {
  vec_$U negative = (vec_$U)(a < 0);
  return (vec_$T)(((vec_$U)a ^ negative) - negative);
}

//: vabs
INLINE vec_$T vabs_$T(vec_$T a) { return a; }

//: vsqrt
INLINE vec_$T vsqrt_$T(vec_$T a) {
#if SSE($BYTES)
  __asm__(VEX "sqrt$P %0, %0" : "+v"(a));
  return a;
#else
  return LANEWISE(vec_$T, sqrt_$T(a[i]));
#endif
}

//: vrsqrt
INLINE vec_$T vrsqrt_$T(vec_$T a) {
#if X86 == 64 && $BITS == 32 && SSE($BYTES)
  vec_$T guess, one = splat_$T(1);
  __asm__("vrsqrt14ps %1, %0" : "=v"(guess) : "v"(a));
  return vfma_$T(guess * splat_$T(0.5), vlesser_$T(vfma_$T(-(a * guess), guess, one), one), guess);
#elif X86 == 64 && $BITS == 32
  return LANEWISE(vec_$T, rsqrt_$T(a[i]));
#else
  return splat_$T(1) / vsqrt_$T(a);
#endif
}

//: vroundtieseven vfloor vceil vtrunc
INLINE vec_$T $NAME_$T(vec_$T a) {
  enum { to_roundtieseven = 8, to_floor, to_ceil, to_trunc };
#if AVX($BYTES) && X86 == 64
  __asm__("vrndscale$P %1, %0, %0" : "+v"(a) : "i"(to_$OP));
#elif AVX($BYTES)
  __asm__("vround$P %1, %0, %0" : "+x"(a) : "i"(to_$OP));
#else
  a = LANEWISE(vec_$T, $OP_$T(a[i]));
#endif
  return a;
}

//: vround
// Adds the float just below one half, since one half itself would carry its predecessor up to 1.
INLINE vec_$T vround_$T(vec_$T a) {
  vec_$U sign = (vec_$U)a & (vec_$U)splat_$T(-0.0);
  return vtrunc_$T(a + (vec_$T)(((vec_$U)splat_$T(0.5) - 1) | sign));
}

//: PASTE
#define PASTE(a, b) a##b

//: vfma
// Builtins, unlike assembly, let the compiler choose which operand to overwrite.
INLINE vec_$T vfma_$T(vec_$T a, vec_$T b, vec_$T c) {
#if AVX($BYTES) && $BYTES == 64 && $BITS == 32
  return __builtin_ia32_vfmaddps512_mask(a, b, c, -1, 4);
#elif AVX($BYTES) && $BYTES == 64
  return __builtin_ia32_vfmaddpd512_mask(a, b, c, -1, 4);
#elif AVX($BYTES) && defined(__clang__)
  __asm__("vfmadd213$P %2, %1, %0" : "+v"(a) : "v"(b), "v"(c));
  return a;
#elif AVX($BYTES) && $BYTES == 32
  return PASTE(__builtin_ia32_vfmadd$P, 256)(a, b, c);
#elif AVX($BYTES)
  return __builtin_ia32_vfmadd$P(a, b, c);
#else
  return LANEWISE(vec_$T, __builtin_fma$F(a[i], b[i], c[i]));
#endif
}

//: vcountones
INLINE vec_$T vcountones_$T(vec_$T a) {
  vec_$U x = (vec_$U)a;
  x -= x >> 1 & ($U)0x5555555555555555;
  x = (x & ($U)0x3333333333333333) + (x >> 2 & ($U)0x3333333333333333);
  x = (x + (x >> 4)) & ($U)0x0f0f0f0f0f0f0f0f;
  return (vec_$T)(x * ($U)0x0101010101010101 >> ($BITS - 8));
}

//: vtrailingzeros
INLINE vec_$T vtrailingzeros_$T(vec_$T a) { return (vec_$T)vcountones_$U(~(vec_$U)a & ((vec_$U)a - 1)); }

//: vleadingzeros vreversebits
INLINE vec_$T $NAME_$T(vec_$T a) { return LANEWISE(vec_$T, $OP_$T(a[i])); }

//: vdiv if signed
INLINE vec_$T vdiv_$T(vec_$T a, vec_$T b) {
  return pick_$T((b == 0) | (b == -1), (vec_$U)a * (vec_$U)b, a / pick_$T((b == 0) | (b == -1), splat_$T(1), b));
}

//: vdiv
INLINE vec_$T vdiv_$T(vec_$T a, vec_$T b) { return a / (b - (vec_$T)(b == 0)) & (vec_$T)(b != 0); }

//: vrem if signed
INLINE vec_$T vrem_$T(vec_$T a, vec_$T b) { return a % pick_$T((b == 0) | (b == -1), splat_$T(1), b); }

//: vrem
INLINE vec_$T vrem_$T(vec_$T a, vec_$T b) { return a % (b - (vec_$T)(b == 0)); }

//: vmin if float
// Operands that are equal differ at most in the sign of zero.
INLINE vec_$T vmin_$T(vec_$T a, vec_$T b) {
  return (vec_$T)((vec_$S)pick_$T((a < b) | (b != b), a, b) | ((vec_$S)(a == b) & (vec_$S)a));
}

//: vmax if float
INLINE vec_$T vmax_$T(vec_$T a, vec_$T b) {
  return (vec_$T)((vec_$S)pick_$T((a > b) | (b != b), a, b) & ((vec_$S)(a != b) | (vec_$S)a));
}

//: vlesser
// Like the instruction, it gives `b` if the two are equal or unordered.
INLINE vec_$T vlesser_$T(vec_$T a, vec_$T b) {
#if AVX($BYTES)
  __asm__("vmin$P %2, %1, %0" : "=v"(b) : "v"(a), "v"(b));
  return b;
#else
  return pick_$T(a < b, a, b);
#endif
}

//: vgreater
INLINE vec_$T vgreater_$T(vec_$T a, vec_$T b) {
#if AVX($BYTES)
  __asm__("vmax$P %2, %1, %0" : "=v"(b) : "v"(a), "v"(b));
  return b;
#else
  return pick_$T(a > b, a, b);
#endif
}

//: vmin vmax
INLINE vec_$T $NAME_$T(vec_$T a, vec_$T b) {
  vec_$T result;
#if AVX($BYTES) && ($BITS < 64 || X86 == 64) && $SIGNED
  __asm__("vp$OPs$X %2, %1, %0" : "=v"(result) : "v"(a), "v"(b));
#elif AVX($BYTES) && ($BITS < 64 || X86 == 64)
  __asm__("vp$OPu$X %2, %1, %0" : "=v"(result) : "v"(a), "v"(b));
#else
  vec_$T by_min = pick_$T(a < b, a, b), by_max = pick_$T(a < b, b, a);
  result = by_$OP;
#endif
  return result;
}

//: vshl
INLINE vec_$T vshl_$T(vec_$T a, vec_$T b) { return (vec_$T)((vec_$U)a << ((vec_$U)b & ($BITS - 1))); }

//: vshr
INLINE vec_$T vshr_$T(vec_$T a, vec_$T b) { return a >> (b & ($BITS - 1)); }
