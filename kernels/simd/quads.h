/* Vectors as groups of four lanes, which is how most shuffle instructions see them. */
#ifndef QB_KERNELS_SIMD_QUADS_H
#define QB_KERNELS_SIMD_QUADS_H

#include "kernels/simd/vector.h"

/* Within every four lanes: the first two of `a` and `b`, or the last two, interleaved. */
INLINE vu32 zip(vu32 a, vu32 b, size_t half)
{
#define FOUR(at) (at), LANES + (at), (at) + 1, LANES + (at) + 1
#if LANES == 4
#define ZIPPED(at) FOUR(at)
#elif LANES == 8
#define ZIPPED(at) FOUR(at), FOUR((at) + 4)
#else
#define ZIPPED(at) FOUR(at), FOUR((at) + 4), FOUR((at) + 8), FOUR((at) + 12)
#endif
    return half ? SHUFFLE(vu32, a, b, ZIPPED(2)) : SHUFFLE(vu32, a, b, ZIPPED(0));
#undef ZIPPED
#undef FOUR
}

/* Vector k of the transposition of four vectors, done within every four lanes. */
INLINE vu32 transposed(const vu32 words[4], size_t k)
{
    return zip(zip(words[0], words[2], k / 2), zip(words[1], words[3], k / 2), k % 2);
}

/* Lanes 4i to 4i + 3 are the 16 bytes at from[i]. */
INLINE vu32 load_quads(const uint8_t *const from[LANES / 4])
{
    __extension__ typedef __int128 quad;
    typedef quad quads __attribute__((vector_size(VECTOR_BYTES)));
    quad q[LANES / 4];
    UNROLL
    for (size_t i = 0; i < LANES / 4; i++)
        memcpy(&q[i], from[i], sizeof q[i]);
#if LANES == 4
    return (vu32)(quads){q[0]};
#elif LANES == 8
    return (vu32)(quads){q[0], q[1]};
#else
    return (vu32)(quads){q[0], q[1], q[2], q[3]};
#endif
}

#endif
