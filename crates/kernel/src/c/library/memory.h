// Accesses to memory, which is aligned only to its elements.

//: ADDRESS
// Unlike pointer arithmetic, it is defined outside the array.
#define ADDRESS(array, index) ((void *)((u64)(array) + (u64)(index) * sizeof *(array)))

//: unaligned
typedef $T unaligned_$T __attribute__((vector_size($BYTES), aligned(1), may_alias));

//: load
INLINE vec_$T load_$T(const $T *from) { return *(const unaligned_$T *)from; }

//: store
INLINE void store_$T($T *to, vec_$T a) { *(unaligned_$T *)to = a; }

//: load_masked
INLINE vec_$T load_masked_$T(const $T *from, mask m) {
  u64 bits = mask_bits(m);
  if (ALL(bits)) return load_$T(from);
#if AVX($BYTES) && X86 == 64
  vec_$T result;
  __asm__("vmovdqu$BITS %1, %0%{%2%}%{z%}" : "=v"(result) : "m"(*(const unaligned_$T *)from), "Yk"(bits));
  return result;
#elif AVX($BYTES) && $BITS >= 32
  vec_$T result;
  __asm__("vpmaskmov$X %1, %2, %0" : "=x"(result) : "m"(*(const unaligned_$T *)from), "x"(resize_$M_$S(m)));
  return result;
#else
  $T lanes[LANES] = {0};
  FOR_LANES_IN(bits) lanes[lane] = *($T *)ADDRESS(from, lane);
  return load_$T(lanes);
#endif
}

//: store_masked
INLINE void store_masked_$T($T *to, vec_$T a, mask m) {
  u64 bits = mask_bits(m);
  if (ALL(bits)) return store_$T(to, a);
#if AVX($BYTES) && X86 == 64
  __asm__("vmovdqu$BITS %1, %0%{%2%}" : "+m"(*(unaligned_$T *)to) : "v"(a), "Yk"(bits));
#elif AVX($BYTES) && $BITS >= 32
  __asm__("vpmaskmov$X %1, %2, %0" : "+m"(*(unaligned_$T *)to) : "x"(a), "x"(resize_$M_$S(m)));
#else
  FOR_LANES_IN(bits) *($T *)ADDRESS(to, lane) = element_$T(a, lane);
#endif
}

//: stream
INLINE void stream_$T($T *to, vec_$T a) {
#if SSE($BYTES) && $BYTES == X86
  if (LIKELY((u64)to % $BYTES == 0)) {
    __asm__(VEX "movntps %1, %0" : "=m"(*(unaligned_$T *)to) : "v"(a));
    return;
  }
#endif
  store_$T(to, a);
}

//: finish_streams
INLINE void finish_streams(void) {
#if X86
  __asm__ volatile("sfence" ::: "memory");
#endif
}

//: gather
INLINE vec_$T gather_$T_$T2(const $T *array, vec_$T2 indices) {
#define ITEM(i) array[indices[i]]
  return (vec_$T){$ITEMS};
#undef ITEM
}

//: only_active
// Gives the idle lanes the index of an active one, so that a gather needs no branch for each lane.
INLINE vec_$T only_active_$T(vec_$T indices, mask m) {
  u64 bits = mask_bits(m);
  return ALL(bits) ? indices : blend_$T(m, indices, splat_$T(element_$T(indices, __builtin_ctzll(bits))));
}

//: load_relaxed
INLINE $T load_relaxed_$T($T *from) {
  $T value;
  __atomic_load(from, &value, __ATOMIC_RELAXED);
  return value;
}

//: store_relaxed
INLINE void store_relaxed_$T($T *to, $T value) { __atomic_store(to, &value, __ATOMIC_RELAXED); }

//: compare_exchange
INLINE $T compare_exchange_$T($T *to, $T expected, $T value) {
  __atomic_compare_exchange(to, &expected, &value, 0, __ATOMIC_RELAXED, __ATOMIC_RELAXED);
  return expected;
}

//: atomic_add if float
INLINE $T atomic_add_$T($T *to, $T value) {
  $T old = load_relaxed_$T(to), sum;
  do sum = old + value;
  while (!__atomic_compare_exchange(to, &old, &sum, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED));
  return old;
}

//: atomic_add atomic_and atomic_or atomic_xor
INLINE $T $NAME_$T($T *to, $T value) { return __atomic_fetch_$OP(to, value, __ATOMIC_RELAXED); }

//: atomic_min atomic_max
INLINE $T $NAME_$T($T *to, $T value) {
  $T old = load_relaxed_$T(to);
  while ($OP_$T(old, value) != old) {
    if (__atomic_compare_exchange_n(to, &old, value, 1, __ATOMIC_RELAXED, __ATOMIC_RELAXED)) break;
  }
  return old;
}
