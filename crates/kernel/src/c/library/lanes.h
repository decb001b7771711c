// Vector types, masks, and moves between lanes.

//: vec
typedef $T vec_$T __attribute__((vector_size($BYTES)));

//: mask
typedef vec_$M mask;

//: LANEWISE
#define LANEWISE(type, element) ({ type all_; for (int i = 0; i < LANES; i++) all_[i] = element; all_; })

//: PERMUTE
#ifdef __clang__
#define PERMUTE(vector, index_type, ...) __builtin_shufflevector(vector, vector, __VA_ARGS__)
#else
#define PERMUTE(vector, index_type, ...) __builtin_shuffle(vector, (index_type){__VA_ARGS__})
#endif

//: permute
INLINE vec_$T permute_$T_$T2(vec_$T a, vec_$T2 from) {
#ifdef __clang__
  return LANEWISE(vec_$T, a[from[i] & (LANES - 1)]);
#else
  return __builtin_shuffle(a, resize_$T2_$S(from));
#endif
}

//: permute_mask
INLINE mask permute_mask_$T(mask m, vec_$T from) { return permute_$M_$T(m, from); }

//: EVERY_LANE
#define EVERY_LANE (~0ull >> (64 - LANES))

//: ALL
#define ALL(bits) LIKELY((bits) == EVERY_LANE)

//: FOR_LANES_IN
#define FOR_LANES_IN(bits) for (u64 rest = bits, lane; rest && (lane = __builtin_ctzll(rest), 1); rest &= rest - 1)

//: splat if bool
INLINE mask splat_bool(u8 a) { return splat_$M(-a); }

//: splat
INLINE vec_$T splat_$T($T a) { return (vec_$T){$COPIES}; }

//: ramp
INLINE vec_$T ramp_$T($T first, $T stride) { return (vec_$T)(splat_$U(first) + (vec_$U){$IOTA} * splat_$U(stride)); }

//: conceal
INLINE vec_$T conceal_$T(vec_$T a) {
#if SSE($BYTES)
  __asm__("" : "+v"(a));
#endif
  return a;
}

//: element
// Indexes a copy, so that a lane number that is not constant forces only the copy into memory.
INLINE $T element_$T(vec_$T a, u32 i) { return a[i]; }

//: is_set
INLINE u8 is_set(mask m, u32 i) { return m[i] & 1; }

//: mask_bits
INLINE u64 mask_bits(mask m) {
  u64 bits = 0;
#if SSE($BYTES) && X86 == 64
  __asm__("vpmov$X" "2m %1, %0" : "=k"(bits) : "v"(m));
#elif SSE($BYTES) && $BITS >= 32
  __asm__(VEX "movmsk$P %1, %k0" : "=r"(bits) : "x"(m));
#elif SSE($BYTES) && $BITS == 8
  __asm__(VEX "pmovmskb %1, %k0" : "=r"(bits) : "x"(m));
#elif SSE($BYTES)
  // Halves each pair of equal bits.
  __asm__(VEX "pmovmskb %1, %k0" : "=r"(bits) : "x"(m));
  bits = bits >> 1 & 0x55555555;
  bits = (bits | bits >> 1) & 0x33333333;
  bits = (bits | bits >> 2) & 0x0f0f0f0f;
  bits = (bits | bits >> 4) & 0x00ff00ff;
  bits = (bits | bits >> 8) & 0xffff;
#else
  for (int i = 0; i < LANES; i++) bits |= (u64)(m[i] & 1) << i;
#endif
  return bits;
}

//: to_mask
INLINE mask to_mask_$T(vec_$T a) { return resize_$T_$M(a); }

//: pick
// `a` where `m`, the result of a comparison of this type, is set, and `b` elsewhere.
#define pick_$T(m, a, b) ({ vec_$S m_ = (vec_$S)(m); (vec_$T)((m_ & (vec_$S)(a)) | (~m_ & (vec_$S)(b))); })

//: blend if bool
INLINE mask blend_bool(mask m, mask a, mask b) { return (m & a) | (~m & b); }

//: blend
INLINE vec_$T blend_$T(mask m, vec_$T a, vec_$T b) {
  vec_$S chosen = resize_$M_$S(m);
#if GCC_AVX($BYTES)
  // The steps of a scan have constant masks, which take one instruction only if GCC sees a shuffle.
  if (__builtin_constant_p(chosen)) return __builtin_shuffle(b, a, (vec_$S){$IOTA} + (chosen & LANES));
#endif
  return pick_$T(chosen, a, b);
}

//: one_where
INLINE vec_$T one_where_$T(mask m) { return (vec_$T)(resize_$M_$S(m) & (vec_$S)splat_$T(1)); }

//: lanes_below
// The lanes in which `first + lane`, wrapping, is below `count`: some at the start, and some after it wraps to 0.
INLINE mask lanes_below_$T($T first, $T count) {
  $T leading = first < count ? count - first : 0;
  if (LIKELY(leading >= LANES)) return splat_bool(1);
  $T wrap = min_$T(-first, LANES), end = min_$T(wrap + min_$T(count, LANES), LANES);
  mask i = {$IOTA};
  return (mask)((i < splat_$M(leading)) | ((i >= splat_$M(wrap)) & (i < splat_$M(end))));
}
