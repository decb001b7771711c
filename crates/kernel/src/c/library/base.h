typedef __INT8_TYPE__ i8;
typedef __INT16_TYPE__ i16;
typedef __INT32_TYPE__ i32;
typedef __INT64_TYPE__ i64;
typedef __UINT8_TYPE__ u8;
typedef __UINT16_TYPE__ u16;
typedef __UINT32_TYPE__ u32;
typedef __UINT64_TYPE__ u64;
typedef float f32;
typedef double f64;

#define INLINE static inline __attribute__((always_inline))
#define LIKELY(condition) __builtin_expect(condition, 1)

// The bytes of an x86 vector register; 0 selects portable code.
#if !defined(__x86_64__) || defined(WARPFOLD_PORTABLE)
#define X86 0
#elif defined(__AVX512BW__) && defined(__AVX512DQ__) && defined(__AVX512VL__)
#define X86 64
#elif defined(__AVX2__) && defined(__FMA__)
#define X86 32
#else
#define X86 16
#endif

// Whether a vector of so many bytes is one register, and whether that register has AVX2's instructions too.
#define SSE(bytes) (16 <= bytes && bytes <= X86)
#define AVX(bytes) (SSE(bytes) && X86 >= 32)

#ifdef __AVX__
#define VEX "v"
#else
#define VEX ""
#endif
