/* Attention's micro-kernels. A tier's file defines the primitives of simd/vector.h, TILE_ROWS and
 * BAND_VECTORS, includes this, and uses ATTENTION_KERNELS(). */
#ifndef QB_KERNELS_ATTENTION_SIMD_KERNELS_H
#define QB_KERNELS_ATTENTION_SIMD_KERNELS_H

#include "kernels/attention/simd/direct.h"
#include "kernels/attention/simd/softmax.h"
#include "kernels/attention/simd/wide.h"

#ifdef INTEGER_SCORES
/* The scale is NaN if a value is not finite. A query whose scale would be subnormal counts as 0. */
static float round_query(void *row, size_t width)
{
    uint8_t *bytes = row;
    vf32 sizes = {0}, spoiled = {0};
    for (size_t i = 0; i < width; i += LANES) {
        const vf32 values = load_f32(bytes + i * sizeof(float));
        sizes = larger((vf32)((vu32)values & 0x7FFFFFFFU), sizes);
        spoiled += values * 0;
    }
    sizes = (vf32)choose(spoiled == 0, (vu32)sizes, (vu32)splat(INFINITY));
    const float largest = largest_by_period(sizes, 1)[0];
    const float inverse = largest > 0x1p-111F ? INT16_MAX / largest : 0;
    for (size_t i = 0; i < width; i += LANES) {
        /* Adding 1.5 * 2^23 leaves the nearest integer in the low bits. */
        const vf32 values = load_f32(bytes + i * sizeof(float));
        store_u16(bytes + i * sizeof(int16_t),
                  (vu32)multiply_add(values, splat(inverse), splat(0x1.8p23F)));
    }
    return largest == INFINITY ? NAN : inverse > 0 ? 1 / inverse : 0;
}
#define ROUND_QUERY round_query
#else
#define ROUND_QUERY NULL
#endif

#define ATTENTION_KERNELS(name)                                                         \
    {                                                                                   \
        name, LANES, BAND_VECTORS, ROUND_QUERY, weigh_band, {score_direct, sum_direct}, \
        {                                                                               \
            score_wide, sum_wide                                                        \
        }                                                                               \
    }

#endif
