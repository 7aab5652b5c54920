/* One block's part of a running softmax. It only ever works lane by lane. */
#ifndef QB_KERNELS_ATTENTION_SIMD_SOFTMAX_H
#define QB_KERNELS_ATTENTION_SIMD_SOFTMAX_H

#include <math.h>

#include "kernels/attention/band.h"
#include "kernels/attention/simd/lanes.h"

/* 2^x = whole * (1 + rest * slope), within 1e-7 before rounding, for x from -126 to 127. */
struct power {
    vf32 whole, rest, slope;
};

INLINE struct power split_power(vf32 x)
{
    /* Of the polynomial that is 1 at 0 and has the least relative error from -1/2 to 1/2. */
    static const float terms[] = {0.00132647318F, 0.00967151884F, 0.0555073379F, 0.24022242F,
                                  0.693146978F};
    const float shift = 0x1.8p23F + 127; /* leaves the nearest power's exponent in the low bits */
    const vf32 shifted = x + shift, rest = x - (shifted - shift);
    vf32 slope = splat(terms[0]);
    UNROLL
    for (size_t i = 1; i < QB_COUNT(terms); i++)
        slope = multiply_add(slope, rest, splat(terms[i]));
    return (struct power){(vf32)((vu32)shifted << 23), rest, slope};
}

/* 2^x for x up to 0. NaN stays NaN. */
INLINE vf32 weight_of(vf32 x)
{
    const struct power power = split_power(x);
    const vf32 weight = power.whole * multiply_add(power.rest, power.slope, splat(1));
    return (vf32)((vu32)weight & ~(vu32)(x < QB_LEAST_POWER));
}

/* (2^x - 1) / (2^x + 1), which is a tanh. Its error is relative, also near 0. */
INLINE vf32 saturate(vf32 x)
{
    const vu32 sign = (vu32)x & 0x80000000U;
    const vf32 negative = (vf32)((vu32)x | 0x80000000U);
    const struct power power =
        split_power((vf32)choose(negative < -32, (vu32)splat(-32), (vu32)negative));
    const vf32 less_one = multiply_add(power.whole, power.rest * power.slope, power.whole - 1);
    return (vf32)((vu32)(-less_one / (less_one + 2)) ^ sign);
}

/* Here and below, `scores` has `count` rows of `vectors` vectors. */
static void cap_and_mask(const struct qb_band *band, const struct qb_block *block, vf32 *scores,
                         size_t count, size_t vectors)
{
    for (size_t i = 0; block->cap != 0 && i < count * vectors; i++)
        scores[i] = saturate(scores[i]) * block->cap;
    for (size_t v = 0; block->mask && v < vectors; v++) {
        const vf32 slopes = load_f32(band->slopes + v * LANES);
        for (size_t i = v; i < count * vectors; i += vectors) {
            const vf32 mask = load_f16((const uint8_t *)(block->mask + i * LANES));
            scores[i] = (vf32)choose(mask == -INFINITY, (vu32)mask,
                                     (vu32)multiply_add(mask, slopes, scores[i]));
        }
    }
}

/* Turns scores into weights under the band's new peaks, and gives the factors by which the sums
 * under its old ones fade. */
INLINE void weigh(struct qb_band *band, const struct qb_block *block, vf32 *scores, size_t count,
                  size_t vectors, vf32 *fades)
{
    enum { MOST = QB_MAX_BAND_LANES / LANES };
    if (block->cap != 0 || block->mask)
        cap_and_mask(band, block, scores, count, vectors);

    vf32 peaks[MOST], totals[MOST];
    UNROLL
    for (size_t v = 0; v < vectors; v++)
        peaks[v] = load_f32(band->peaks + v * LANES);
    for (size_t i = 0; i < count; i++) {
        UNROLL
        for (size_t v = 0; v < vectors; v++)
            peaks[v] = larger(scores[i * vectors + v], peaks[v]);
    }
    UNROLL
    for (size_t v = 0; v < vectors; v++) {
        peaks[v] = vectors == 1 ? largest_by_period(peaks[v], band->lanes) : peaks[v];
        fades[v] = weight_of(load_f32(band->peaks + v * LANES) - peaks[v]);
        store_f32(band->peaks + v * LANES, peaks[v]);
        totals[v] = (vf32){0};
    }
    for (size_t i = 0; i < count; i++) {
        UNROLL
        for (size_t v = 0; v < vectors; v++) {
            scores[i * vectors + v] = weight_of(scores[i * vectors + v] - peaks[v]);
            totals[v] += scores[i * vectors + v];
        }
    }
    UNROLL
    for (size_t v = 0; v < vectors; v++) {
        float *total = band->totals + v * LANES;
        store_f32(total, multiply_add(load_f32(total), fades[v], totals[v]));
    }
}

#endif
