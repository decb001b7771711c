// Scalar operations that are more than a C operator.

//: bitcast
INLINE $T2 bitcast_$T_$T2($T a) { return (union { $T from; $T2 to; }){a}.to; }

//: saturate
INLINE $T2 saturate_$T_$T2($T a) {
  // The greatest integer rounds up, if at all, so whatever is below it converts.
  if (LIKELY(a > ($T)$MIN2 && a < ($T)$MAX2)) return ($T2)a;
  return a > 0 ? $MAX2 : a < 0 ? $MIN2 : 0;
}

//: abs if float
INLINE $T abs_$T($T a) { return __builtin_fabs$F(a); }

//: abs
INLINE $T abs_$T($T a) { return a > 0 || !$SIGNED ? a : ($T)-($U)a; }

//: sqrt floor ceil trunc round
INLINE $T $NAME_$T($T a) { return __builtin_$NAME$F(a); }

//: rsqrt
// One Newton step from AVX-512's guess is as exact as a root and a division, and does not wait for the divider.
INLINE $T rsqrt_$T($T a) {
#if X86 == 64 && $BITS == 32
  $T guess;
  __asm__("vrsqrt14ss %1, %1, %0" : "=v"(guess) : "v"(a));
  // For a zero or an infinity the error is NaN, and any number in its place keeps the guess.
  $T error = __builtin_fmaf(-(a * guess), guess, 1);
  return __builtin_fmaf(guess * 0.5f, error < 1 ? error : 1, guess);
#else
  return 1 / sqrt_$T(a);
#endif
}

//: roundtieseven
INLINE $T roundtieseven_$T($T a) { return __builtin_rint$F(a); }

//: countones
INLINE $T countones_$T($T a) { return __builtin_popcountll(($U)a); }

//: leadingzeros
INLINE $T leadingzeros_$T($T a) { return a ? __builtin_clzll(($U)a) - (64 - $BITS) : $BITS; }

//: trailingzeros
INLINE $T trailingzeros_$T($T a) { return a ? __builtin_ctzll(($U)a) : $BITS; }

//: reversebits
INLINE $T reversebits_$T($T a) {
  u64 x = __builtin_bswap64(($U)a);
  x = (x & 0x0f0f0f0f0f0f0f0f) << 4 | (x >> 4 & 0x0f0f0f0f0f0f0f0f);
  x = (x & 0x3333333333333333) << 2 | (x >> 2 & 0x3333333333333333);
  x = (x & 0x5555555555555555) << 1 | (x >> 1 & 0x5555555555555555);
  return x >> (64 - $BITS);
}

//: div
INLINE $T div_$T($T a, $T b) { return b == 0 ? 0 : $SIGNED && b == ($T)-1 ? ($T)-($U)a : a / b; }

//: rem if float
INLINE $T rem_$T($T a, $T b) { return __builtin_fmod$F(a, b); }

//: rem
INLINE $T rem_$T($T a, $T b) { return b == 0 || ($SIGNED && b == ($T)-1) ? 0 : a % b; }

//: min if float
INLINE $T min_$T($T a, $T b) {
  if (LIKELY(__builtin_islessgreater(a, b))) return a < b ? a : b;
  return b != b || (a == b && __builtin_signbit(a)) ? a : b;
}

//: max if float
INLINE $T max_$T($T a, $T b) {
  if (LIKELY(__builtin_islessgreater(a, b))) return a > b ? a : b;
  return b != b || (a == b && __builtin_signbit(b)) ? a : b;
}

//: min
INLINE $T min_$T($T a, $T b) { return a < b ? a : b; }

//: max
INLINE $T max_$T($T a, $T b) { return a > b ? a : b; }

//: shl
INLINE $T shl_$T($T a, $T b) { return ($U)a << (b & ($BITS - 1)); }

//: shr
INLINE $T shr_$T($T a, $T b) { return a >> (b & ($BITS - 1)); }

//: sched_yield
int sched_yield(void);
