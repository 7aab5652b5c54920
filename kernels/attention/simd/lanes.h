/* Sums and maxima across the lanes of vectors. */
#ifndef QB_KERNELS_ATTENTION_SIMD_LANES_H
#define QB_KERNELS_ATTENTION_SIMD_LANES_H

#include "kernels/simd/quads.h"

#define FOUR_LANES(F, at) F(at), F((at) + 1), F((at) + 2), F((at) + 3)
#if LANES == 4
#define EACH_LANE(F) FOUR_LANES(F, 0)
#elif LANES == 8
#define EACH_LANE(F) FOUR_LANES(F, 0), FOUR_LANES(F, 4)
#else
#define EACH_LANE(F) FOUR_LANES(F, 0), FOUR_LANES(F, 4), FOUR_LANES(F, 8), FOUR_LANES(F, 12)
#endif

INLINE vf32 splat(float value)
{
    return value - (vf32){0};
}

/* The larger of each pair of lanes, which is NaN where b is, and may be where a is. A tier may
 * define OWN_LARGER. */
INLINE vf32 larger(vf32 a, vf32 b);

#ifndef OWN_LARGER
INLINE vf32 larger(vf32 a, vf32 b)
{
    return (vf32)choose(a > b, (vu32)a, (vu32)b);
}
#endif

/* In each lane, the largest of those that lie a multiple of `period`, a power of two, from it. */
INLINE vf32 largest_by_period(vf32 values, size_t period)
{
#define FOLD(distance, PARTNER)                     \
    if (period <= (distance) && (distance) < LANES) \
    values = larger(values, (vf32)SHUFFLE(vu32, values, values, EACH_LANE(PARTNER)))
#define ONE_AWAY(lane) ((lane) ^ 1)
#define TWO_AWAY(lane) ((lane) ^ 2)
#define FOUR_AWAY(lane) ((lane) ^ 4)
#define EIGHT_AWAY(lane) ((lane) ^ 8 % LANES)
    FOLD(1, ONE_AWAY);
    FOLD(2, TWO_AWAY);
    FOLD(4, FOUR_AWAY);
    FOLD(8, EIGHT_AWAY);
    return values;
}

INLINE vf32 add_zipped(vf32 a, vf32 b)
{
    return (vf32)zip((vu32)a, (vu32)b, 0) + (vf32)zip((vu32)a, (vu32)b, 1);
}

/* Adds each group of four lanes to its neighbour: those of a, then those of b. */
INLINE vf32 add_neighbouring_quads(vf32 a, vf32 b)
{
#define EVEN_QUAD(lane) ((lane) / 4 * 8 + (lane) % 4)
#define ODD_QUAD(lane) (EVEN_QUAD(lane) + 4)
    return (vf32)SHUFFLE(vu32, a, b, EACH_LANE(EVEN_QUAD)) +
           (vf32)SHUFFLE(vu32, a, b, EACH_LANE(ODD_QUAD));
}

/* Lane i is the sum of the lanes of vectors[i]. */
INLINE vf32 add_across(const vf32 vectors[LANES])
{
    vf32 quads[LANES / 4];
    UNROLL
    for (size_t i = 0; i < LANES / 4; i++) {
        const vf32 *four = vectors + 4 * i;
        quads[i] = add_zipped(add_zipped(four[0], four[2]), add_zipped(four[1], four[3]));
    }
#if LANES == 16
    quads[0] = add_neighbouring_quads(quads[0], quads[1]);
    quads[1] = add_neighbouring_quads(quads[2], quads[3]);
#endif
#if LANES >= 8
    quads[0] = add_neighbouring_quads(quads[0], quads[1]);
#endif
    return quads[0];
}

#endif
