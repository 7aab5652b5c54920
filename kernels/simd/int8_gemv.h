/* One token straight from the stored panels: a part of int8_kernels.h. */
#ifndef QB_KERNELS_SIMD_INT8_GEMV_H
#define QB_KERNELS_SIMD_INT8_GEMV_H

#include "kernels/simd/int8_held.h"
#include "kernels/simd/reorder.h"

INLINE void gemv_int8_run(uint32_t type, struct block block, size_t r, size_t lookahead,
                          const uint8_t *x, vf32 *totals)
{
    HIDE(x);
    if (lookahead) {
        uintptr_t ahead = (uintptr_t)block.at + lookahead;
        HIDE(ahead); /* or gcc keeps every line's distance in a register of its own */
        prefetch_near(ahead + r * run_bytes_of(type), run_bytes_of(type));
    }
    struct run held[PANEL_VECTORS];
    UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        held[v] = hold_run(type, rows_from(block, v * LANES), r);
    add_held_runs(scheme_of(type), PANEL_VECTORS, held, x, totals);
}

/* A stream's turn is this many runs. Most cores fetch ahead in several streams only while they meet
 * all of them often, so it is shorter than a K type's block. */
enum { TURN_RUNS = 2 };

/* One stream's turn: `count` runs from run `first` of `blocks` blocks, with its sums in registers.
 */
INLINE void gemv_int8_turn(uint32_t type, struct qb_gemv_job *job, size_t stream, size_t b,
                           size_t blocks, size_t first, size_t count)
{
    const size_t runs = format_of(type).runs, x_bytes = x_bytes_of(scheme_of(type));
    const size_t at_once = qb_min(runs_at_once(type), count), lookahead = job->lookahead;
    const uint8_t *at = block_at(type, job->panels[stream], b);
    const uint8_t *x = job->x[stream] + b * runs * x_bytes;
    vf32 totals[PANEL_VECTORS];
    UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        totals[v] = load_f32(job->sums[stream] + v * LANES);
    for (; blocks > 0; blocks--, at = block_at(type, at, 1), x += runs * x_bytes) {
        struct entries entries;
        const struct block block = open_block(type, at, &entries);
        for (size_t r = first; r < first + count; r += at_once) {
            UNROLL
            for (size_t i = 0; i < at_once; i++)
                gemv_int8_run(type, block, r + i, lookahead, x + (r + i) * x_bytes, totals);
        }
    }
    UNROLL
    for (size_t v = 0; v < PANEL_VECTORS; v++)
        store_f32(job->sums[stream] + v * LANES, totals[v]);
}

/* A block is one turn if it has entries to work out first, or if its runs stay a loop. */
INLINE void gemv_int8_as(uint32_t type, struct qb_gemv_job *job)
{
    const size_t runs = format_of(type).runs, blocks = job->k / (runs * QB_RUN);
    const bool is_cut = runs_at_once(type) > TURN_RUNS && !has_entries(type);
    const size_t turn_runs = is_cut ? TURN_RUNS : runs, turn = qb_divide_up(TURN_RUNS, runs);
    for (size_t b = 0; b < blocks; b += turn) {
        UNROLL
        for (size_t first = 0; first < runs; first += turn_runs)
            for (size_t s = 0; s < job->streams; s++)
                gemv_int8_turn(type, job, s, b, turn == 1 ? 1 : qb_min(turn, blocks - b), first,
                               turn_runs);
    }
}

#endif
