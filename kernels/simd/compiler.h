/* The few things that gcc and clang must be told in so many words. */
#ifndef QB_KERNELS_SIMD_COMPILER_H
#define QB_KERNELS_SIMD_COMPILER_H

/* C's templates: an INLINE function is specialised for the constants that it is called with, and
 * an UNROLL loop has a constant length, so that the arrays it indexes become registers. */
#if defined(QB_UNSPECIALISED)
/* For sanitized and emulated builds: the same source, compiled in a tenth of the time. */
#define INLINE static inline
#define UNROLL
#elif defined(__clang__)
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("clang loop unroll(full)")
#pragma clang diagnostic ignored "-Wpass-failed" /* about copies that are never called */
#else
#define INLINE static inline __attribute__((always_inline))
#define UNROLL _Pragma("GCC unroll 32")
#endif

#if defined(__clang__)
#define SHUFFLE(type, a, b, ...) __builtin_shufflevector((type)(a), (type)(b), __VA_ARGS__)
#else
#define SHUFFLE(type, a, b, ...) __builtin_shuffle((type)(a), (type)(b), (type){__VA_ARGS__})
#endif

#if defined(__x86_64__) && !defined(QB_EMULATED)
#define IN_VECTOR_REGISTER "+v"
#elif defined(__aarch64__)
#define IN_VECTOR_REGISTER "+w"
#else
#define IN_VECTOR_REGISTER "+m"
#endif

/* Makes a vector a new value that must be computed at this point. Without it, gcc reorders a chain
 * of integer sums into a tree that needs more registers than there are. */
#define RENEW(vector) __asm__ volatile("" : IN_VECTOR_REGISTER(vector))

/* Hides where a pointer came from, so that loads through it are not hoisted out of a loop into
 * registers that the loop does not have. */
#define HIDE(pointer) __asm__ volatile("" : "+r"(pointer))

/* Makes the compiler take the memory behind `pointer` as read and changed. */
#define CLOBBER(pointer) __asm__ volatile("" : : "r"(pointer) : "memory")

#endif
