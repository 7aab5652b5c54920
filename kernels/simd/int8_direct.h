/* Several tokens straight from the stored panels: a part of int8_kernels.h.
 *
 * One run of a few vectors of rows is unpacked into registers, and stays there while every token
 * passes by. The totals wait in L1. So nothing is unpacked twice or written out, and the number of
 * tokens need not be a constant. The including file gives DIRECT_VECTORS. If it defines
 * DIRECT_GROUP, tokens pass so many at a time, which pays where the run overflows the registers. */
#ifndef QB_KERNELS_SIMD_INT8_DIRECT_H
#define QB_KERNELS_SIMD_INT8_DIRECT_H

#include "kernels/simd/int8_held.h"

#ifndef DIRECT_GROUP
#define DIRECT_GROUP 1
#endif

enum {
    DIRECT_PANELS = (DIRECT_VECTORS + PANEL_VECTORS - 1) / PANEL_VECTORS,
    DIRECT_ROWS = DIRECT_PANELS * QB_PANEL_ROWS
};

static_assert(DIRECT_PANELS <= (int)QB_MAX_TILE_PANELS, "a job has room for so many panels");
static_assert((int)DIRECT_TOKENS <= QB_MAX_DIRECT_TOKENS, "the driver has sums for so many");
static_assert(DIRECT_GROUP <= MAX_PASSING, "so many tokens have sums at one time");
static_assert(DIRECT_ROWS % (DIRECT_VECTORS * LANES) == 0, "the vectors must cover the panels");

INLINE void add_token(struct scheme scheme, const struct run *held, const uint8_t *x, float *sums)
{
    vf32 totals[DIRECT_VECTORS];
    UNROLL
    for (size_t v = 0; v < DIRECT_VECTORS; v++)
        totals[v] = load_f32(sums + v * LANES);
    add_held_runs(scheme, DIRECT_VECTORS, held, x, totals);
    UNROLL
    for (size_t v = 0; v < DIRECT_VECTORS; v++)
        store_f32(sums + v * LANES, totals[v]);
}

INLINE void add_group(struct scheme scheme, const struct run *held, const uint8_t *x, float *sums)
{
    vi32 finished[DIRECT_GROUP * DIRECT_VECTORS][2] = {0};
    sum_held_parts(scheme, DIRECT_VECTORS, held, DIRECT_GROUP, x, finished);
    UNROLL
    for (size_t i = 0; i < QB_COUNT(finished); i++) {
        const size_t t = i / DIRECT_VECTORS, v = i % DIRECT_VECTORS;
        float *sum = sums + t * DIRECT_ROWS + v * LANES;
        store_f32(
            sum, end_run(scheme, x + t * x_bytes_of(scheme), finished[i], &held[v], load_f32(sum)));
    }
}

INLINE void direct_int8_by(uint32_t type, size_t group, const struct qb_direct_job *given)
{
    const struct qb_direct_job job = *given;
    const size_t runs = format_of(type).runs, x_bytes = x_bytes_of(scheme_of(type));
    const uint8_t *x = job.x;
    struct entries entries[DIRECT_PANELS];
    for (size_t run = 0; run < job.k / QB_RUN; run++, x += job.tokens * x_bytes) {
        UNROLL
        for (size_t p = 0; p < DIRECT_PANELS; p++) {
            prefetch_near(job.ahead[p] + run * run_bytes_of(type), run_bytes_of(type));
            if (run % runs == 0)
                open_block(type, block_at(type, job.panels[p], run / runs), &entries[p]);
        }
        for (size_t first = 0; first < DIRECT_ROWS; first += DIRECT_VECTORS * LANES) {
            struct run held[DIRECT_VECTORS];
            UNROLL
            for (size_t v = 0; v < DIRECT_VECTORS; v++) {
                const size_t row = first + v * LANES,
                             p = DIRECT_PANELS > 1 ? row / QB_PANEL_ROWS : 0;
                const struct block block = {block_at(type, job.panels[p], run / runs),
                                            row % QB_PANEL_ROWS, &entries[p]};
                held[v] = hold_run(type, block, run % runs);
            }
            for (size_t t = 0; t < job.tokens; t += group) {
                float *sums = job.sums + t * DIRECT_ROWS + first;
                if (group > 1)
                    add_group(scheme_of(type), held, x + t * x_bytes, sums);
                else
                    add_token(scheme_of(type), held, x + t * x_bytes, sums);
            }
        }
    }
}

/* One loop for groups and the tokens that are left over would be slower than either. Wider codes
 * need two sums each, and narrower ones spend their time on unpacking. */
INLINE void direct_int8_as(uint32_t type, const struct qb_direct_job *job)
{
#if DIRECT_GROUP > 1
    const unsigned bits = format_of(type).code_bits;
    if (bits >= 4 && bits <= 6 && !has_entries(type) && job->tokens % DIRECT_GROUP == 0) {
        direct_int8_by(type, DIRECT_GROUP, job);
        return;
    }
#endif
    direct_int8_by(type, 1, job);
}

#endif
