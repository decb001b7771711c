typedef signed char i8;
typedef short i16;
typedef int i32;
typedef long long i64;
typedef unsigned char u8;
typedef unsigned short u16;
typedef unsigned u32;
typedef unsigned long long u64;
typedef float f32;
typedef double f64;

extern __shared__ __align__(128) u8 wf_shared[];

template <class T, int N> struct alignas(sizeof(T) * N) wf_pack { T at[N]; };

template <class To, class From> __device__ __forceinline__ To wf_bits(From from) {
  To to;
  memcpy(&to, &from, sizeof to);
  return to;
}

// Hides where a value came from, at no cost when the kernel runs.
__device__ __forceinline__ i32 wf_opaque(i32 value) {
  asm("" : "+r"(value));
  return value;
}

// Unlike `wf_opaque`, these are neither merged nor moved.
__device__ __forceinline__ u32 wf_conceal(u32 value) {
  asm volatile("" : "+r"(value));
  return value;
}
__device__ __forceinline__ u64 wf_conceal(u64 value) {
  asm volatile("" : "+l"(value));
  return value;
}

// A ballot for each bit is far faster than `match.any`, and written in C++ it takes twice the instructions.
__device__ __forceinline__ u32 wf_alike(u32 value, u32 bit) {
  u32 lanes;
  asm volatile("{ .reg .pred p; and.b32 %0, %1, %2; setp.ne.u32 p, %0, 0; vote.sync.ballot.b32 %0, p, -1;"
               " @!p not.b32 %0, %0; }" : "=r"(lanes) : "r"(value), "r"(bit));
  return lanes;
}
// It tests four bits of a word at a time: given more, NVRTC 13.0 may take every predicate register, and then give up.
__device__ __forceinline__ u32 wf_peers(u32 value) {
  u32 peers = ~0u, high = wf_conceal(value >> 4);
#pragma unroll
  for (u32 pair = 0; pair < 4; pair++) {
    u32 word = pair < 2 ? value : high, bit = pair % 2 ? 4 : 1;
    u32 first = wf_alike(word, bit), second = wf_alike(word, 2 * bit);
    asm("lop3.b32 %0, %0, %1, %2, 0x80;" : "+r"(peers) : "r"(first), "r"(second));
  }
  return peers;
}

// A byte has no atomics of its own, so this swaps the word around it. Buffers are padded to whole words.
__device__ __forceinline__ u8 wf_swap(u8 *address, u8 expected, u8 value) {
  u32 *word = (u32 *)(address - ((u64)address & 3));
  u32 shift = ((u64)address & 3) * 8, seen = *(volatile u32 *)word;
  while ((u8)(seen >> shift) == expected) {
    u32 found = atomicCAS(word, seen, (seen & ~(0xffu << shift)) | (u32)value << shift);
    if (found == seen) break;
    seen = found;
  }
  return seen >> shift;
}
template <class T> __device__ __forceinline__ T wf_swap(T *address, T expected, T value) {
  return atomicCAS(address, expected, value);
}

// Only a copy of 16 bytes can pass the first cache by. Before sm_80, a copy is done at once.
template <int N, class T> __device__ __forceinline__ void wf_copy_async(T *to, const T *from) {
#if __CUDA_ARCH__ >= 800
  u32 slot = __cvta_generic_to_shared(to);
  if (N * sizeof(T) == 16) asm volatile("cp.async.cg.shared.global [%0], [%1], 16;" :: "r"(slot), "l"(from) : "memory");
  else asm volatile("cp.async.ca.shared.global [%0], [%1], %2;" :: "r"(slot), "l"(from), "n"(N * sizeof(T)) : "memory");
#else
  *(wf_pack<T, N> *)to = *(const wf_pack<T, N> *)from;
#endif
}
__device__ __forceinline__ void wf_await_copies() {
#if __CUDA_ARCH__ >= 800
  asm volatile("cp.async.wait_all;" ::: "memory");
#endif
}

__device__ __forceinline__ f32 wf_rsqrt(f32 x) {
  asm("rsqrt.approx.ftz.f32 %0, %0;" : "+f"(x));
  return x;
}

__device__ __forceinline__ f32 wf_widen_f16(u16 half) {
  f32 wide;
  asm("cvt.f32.f16 %0, %1;" : "=f"(wide) : "h"(half));
  return wide;
}
__device__ __forceinline__ u16 wf_narrow_f16(f32 wide) {
  u16 half;
  asm("cvt.rn.f16.f32 %0, %1;" : "=h"(half) : "f"(wide));
  return half;
}
__device__ __forceinline__ f32 wf_widen_bf16(u16 half) { return __uint_as_float((u32)half << 16); }
__device__ __forceinline__ u16 wf_narrow_bf16(f32 wide) {
#if __CUDA_ARCH__ >= 800
  u16 half;
  asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(half) : "f"(wide));
  return half;
#else
  u32 bits = __float_as_uint(wide);
  return wide != wide ? 0x7fff : (bits + 0x7fff + (bits >> 16 & 1)) >> 16;
#endif
}

