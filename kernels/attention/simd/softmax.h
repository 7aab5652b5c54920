/* One block's part of a running softmax. It only ever works lane by lane. */
#ifndef QB_KERNELS_ATTENTION_SIMD_SOFTMAX_H
#define QB_KERNELS_ATTENTION_SIMD_SOFTMAX_H

#include <math.h>

#include "kernels/attention/band.h"
#include "kernels/attention/simd/lanes.h"
#include "kernels/simd/tile.h"

/* 2^x = whole * (UNIT + rest * slope), within 1e-7 before rounding. `whole` is short of the nearest
 * power of two by that factor, so that it reaches 0 at QB_LEAST_POWER. */
struct power {
    vf32 whole, rest, slope;
};

#define UNIT ((float)(1 << (127 + QB_LEAST_POWER)))

/* For x up to 0. NaN stays NaN. */
INLINE struct power split_power(vf32 x)
{
    /* Of the polynomial that is 1 at 0 and has the least relative error from -1/2 to 1/2. */
    static const float terms[] = {0.00132647318F, 0.00967151884F, 0.0555073379F, 0.24022242F,
                                  0.693146978F};
    const float shift = 0x1.8p23F - QB_LEAST_POWER; /* leaves the exponent in the low bits */
    x = larger(splat(QB_LEAST_POWER), x);
    const vf32 shifted = x + shift, rest = x - (shifted - shift);
    vf32 slope = splat(terms[0] * UNIT);
    UNROLL
    for (size_t i = 1; i < QB_COUNT(terms); i++)
        slope = multiply_add(slope, rest, splat(terms[i] * UNIT));
    return (struct power){(vf32)((vu32)shifted << 23), rest, slope};
}

INLINE vf32 weight_of(vf32 x)
{
    const struct power power = split_power(x);
    return power.whole * multiply_add(power.rest, power.slope, splat(UNIT));
}

/* (2^x - 1) / (2^x + 1), which is a tanh. Its error is relative, also near 0. */
INLINE vf32 saturate(vf32 x)
{
    const vu32 sign = (vu32)x & 0x80000000U;
    const struct power power = split_power((vf32)((vu32)x | 0x80000000U));
    const vf32 less_one =
        multiply_add(power.whole, power.rest * power.slope, power.whole * UNIT - 1);
    return (vf32)((vu32)(-less_one / (less_one + 2)) ^ sign);
}

/* Here and below, the band's scores are `count` rows of `vectors` vectors. */
static void cap_and_mask(const struct qb_band *band, const uint16_t *mask, float cap, size_t count,
                         size_t vectors)
{
    vf32 *scores = band->scores;
    for (size_t i = 0; cap != 0 && i < count * vectors; i++)
        scores[i] = saturate(scores[i]) * cap;
    for (size_t v = 0; band->is_masked && v < vectors; v++) {
        const vf32 slopes = load_f32(band->slopes + v * LANES);
        for (size_t i = v; i < count * vectors; i += vectors) {
            const vf32 bias = load_f16((const uint8_t *)(mask + i * LANES));
            scores[i] = (vf32)choose(bias == -INFINITY, (vu32)bias,
                                     (vu32)multiply_add(bias, slopes, scores[i]));
        }
    }
}

/* Raises the band's peaks to its scores, and turns those into weights. */
INLINE void weigh(struct qb_band *band, size_t count, size_t vectors)
{
    vf32 *scores = band->scores;
    vf32 peaks[BAND_VECTORS], fades[BAND_VECTORS], totals[BAND_VECTORS];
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
        store_f32(band->fades + v * LANES, fades[v]);
    }
}

static void weigh_band(struct qb_band *band, const uint16_t *mask, float cap)
{
    const size_t vectors = qb_divide_up(band->lanes, LANES);
    const size_t count = band->columns * qb_min(band->lanes, LANES) / LANES;
    if (cap != 0 || band->is_masked)
        cap_and_mask(band, mask, cap, count, vectors);
#define WEIGH(vectors) weigh(band, count, vectors)
    FOR_TOKENS(vectors, BAND_VECTORS, WEIGH);
#undef WEIGH
}

#endif
