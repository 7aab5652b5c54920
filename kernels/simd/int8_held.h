/* Weights that are multiplied from the registers into which they were unpacked, for one token or a
 * few. */
#ifndef QB_KERNELS_SIMD_INT8_HELD_H
#define QB_KERNELS_SIMD_INT8_HELD_H

#include "kernels/simd/int8_scheme.h"

enum { MAX_HELD = 4, MAX_PASSING = 4 }; /* vectors of rows, and tokens that pass them together */

static_assert((int)PANEL_VECTORS <= MAX_HELD && (int)DIRECT_VECTORS <= MAX_HELD,
              "so many vectors have sums at one time");

/* One run of one vector of rows, as it is multiplied. Wide codes stay bytes. */
INLINE struct run hold_run(uint32_t type, struct block block, size_t r)
{
    const struct run run = unpack(type, block, r);
    struct run held = run;
    if (is_wide(scheme_of(type)))
        return held;
    UNROLL
    for (size_t step = 0; step < RUN_WORDS; step++)
        held.codes[step] = weight_word(type, &run, step);
    UNROLL
    for (size_t g = 0; g < scheme_of(type).groups; g++)
        held.offset[g] = weight_offset(type, &run, g);
    return held;
}

/* Adds the sums of products of `count` vectors and some tokens to `finished`, which has one for
 * each group. All advance together, so that they share each word and hide each other's latency. */
INLINE void sum_held_parts(struct scheme scheme, size_t count, const struct run *held,
                           size_t tokens, const uint8_t *x, vi32 (*finished)[2])
{
    const size_t steps = RUN_WORDS / scheme.parts;
    UNROLL
    for (size_t part = 0; part < scheme.parts; part++) {
        dot sums[MAX_PASSING * MAX_HELD];
        UNROLL
        for (size_t i = 0; i < steps; i++) {
            const size_t step = part * steps + i;
            vu32 codes[MAX_HELD];
            UNROLL
            for (size_t s = 0; s < tokens * count; s++) {
                const uint8_t *own = x + s / count * x_bytes_of(scheme);
                if (s < count)
                    codes[s] = held[s].codes[step];
                if (s < count && tokens > 1) /* or each token would load them again */
                    RENEW(codes[s]);
                sums[s] = dot_add_word(i ? sums[s] : begin_part(scheme, own, part),
                                       codes[s % count], own, step, scheme.eight_bits);
            }
        }
        UNROLL
        for (size_t s = 0; s < tokens * count; s++)
            finished[s][part * scheme.groups / scheme.parts] += dot_end(sums[s], scheme.eight_bits);
    }
}

/* The same for wide codes and one token, by both nibbles of x. */
INLINE void sum_held_nibbles(struct scheme scheme, size_t count, const struct run *held,
                             const uint8_t *x, vi32 (*finished)[2])
{
    dot sums[2][MAX_HELD];
    UNROLL
    for (size_t i = 0; i < 2 * (size_t)RUN_WORDS; i++) {
        const size_t step = i / 2, nibble = i % 2;
        UNROLL
        for (size_t v = 0; v < count; v++)
            sums[nibble][v] =
                dot_add_word(step ? sums[nibble][v]
                                  : dot_begin(broadcast(x + x_nibble_start_at(scheme, nibble))),
                             held[v].codes[step], x, nibble * RUN_WORDS + step, false);
    }
    UNROLL
    for (size_t v = 0; v < count; v++)
        finished[v][0] += dot_end(sums[0][v], false) + dot_end(sums[1][v], false) * 16;
}

/* Adds a run's finished sums of products, one for each group, to `total`. Two groups share the
 * multiplication by x's scale. */
INLINE vf32 end_run(struct scheme scheme, const uint8_t *x, const vi32 *sums, const struct run *w,
                    vf32 total)
{
    const vf32 x_scale = broadcast_f32(x + x_scale_at(scheme));
    UNROLL
    for (size_t g = 0; g < scheme.groups; g++)
        if (scheme.has_offset)
            total = multiply_add(w->offset[g], broadcast_f32(x + x_sum_at(scheme, g)), total);
    if (scheme.groups == 1)
        return multiply_add(to_f32(sums[0]), w->scale[0] * x_scale, total);
    return multiply_add(multiply_add(to_f32(sums[1]), w->scale[1], to_f32(sums[0]) * w->scale[0]),
                        x_scale, total);
}

/* Adds the products of one run of x with `count` held vectors to their totals. */
INLINE void add_held_runs(struct scheme scheme, size_t count, const struct run *held,
                          const uint8_t *x, vf32 *totals)
{
    vi32 finished[MAX_HELD][2] = {0};
    if (is_wide(scheme))
        sum_held_nibbles(scheme, count, held, x, finished);
    else
        sum_held_parts(scheme, count, held, 1, x, finished);
    UNROLL
    for (size_t v = 0; v < count; v++) {
        totals[v] = end_run(scheme, x, finished[v], &held[v], totals[v]);
        RENEW(totals[v]);
    }
}

#endif
