/* A direct band: a few queries against rows of the cache where they lie. */
#ifndef QB_KERNELS_ATTENTION_SIMD_DIRECT_H
#define QB_KERNELS_ATTENTION_SIMD_DIRECT_H

#include "kernels/attention/simd/cells.h"
#include "kernels/attention/simd/softmax.h"
#include "kernels/simd/tile.h"

/* Dot products under way at once: whole vectors of scores. */
enum { DIRECT_SUMS = REGISTERS / 2 };

static_assert(DIRECT_SUMS % LANES == 0 && QB_COLUMN_STEP % DIRECT_SUMS == 0, "tiles fill a block");

INLINE size_t lanes_of(size_t queries)
{
    return queries == 3 ? 4 : queries;
}

/* Adds one run of a key, times that of each query, to the lanes of the query's sum. */
INLINE void add_key_run(uint32_t type, size_t queries, const uint8_t *run, const uint8_t *q,
                        vf32 *sums)
{
#ifdef INTEGER_SCORES
    if (is_packed(type)) {
        const vf32 scale = broadcast_f16(run);
        UNROLL
        for (size_t j = 0; j < queries; j++) {
            const uint8_t *codes = q + j * QB_RUN * sizeof(int16_t);
            vi32 sum = multiply_pairs((vu32)load_codes(type, run, 0), load(codes));
            UNROLL
            for (size_t i = 1; i < RUN_PAIR_VECTORS; i++)
                sum =
                    add_pairs((vu32)load_codes(type, run, i), load(codes + i * VECTOR_BYTES), sum);
            sums[j] = multiply_add(to_f32(sum), scale, sums[j]);
        }
        return;
    }
#endif
    UNROLL
    for (size_t i = 0; i < RUN_VECTORS; i++) {
        const vf32 key = load_values(type, run, i);
        UNROLL
        for (size_t j = 0; j < queries; j++)
            sums[j] =
                multiply_add(key, load_f32(q + (j * RUN_VECTORS + i) * VECTOR_BYTES), sums[j]);
    }
}

INLINE void score_directly(uint32_t type, size_t queries, const struct qb_band *band,
                           const struct qb_block *block, vf32 *scores)
{
    const struct qb_cells k = block->k;
    const size_t lanes = lanes_of(queries), columns = DIRECT_SUMS / lanes;
    for (size_t column = 0; column < block->columns; column += columns) {
        vf32 sums[DIRECT_SUMS] = {0};
        const uint8_t *q = band->q;
        prefetch_rows(&k, column, column + columns);
        for (size_t first = 0; first < k.width; first += QB_RUN) {
            const uint8_t *runs = k.head + run_offset(type, first, k.width);
            UNROLL
            for (size_t c = 0; c < columns; c++)
                add_key_run(type, queries, runs + k.offsets[column + c], q, sums + c * lanes);
            q += queries * QB_RUN * query_bytes(type);
        }
        UNROLL
        for (size_t i = 0; i < DIRECT_SUMS; i += LANES)
            *scores++ = add_across(sums + i) * load_f32(band->gains);
    }
}

/* How many vectors of a run each query can sum in registers. */
INLINE size_t strip_vectors(size_t queries)
{
    const size_t room = REGISTERS * 3 / 4 / queries;
    return RUN_VECTORS <= room       ? RUN_VECTORS
           : RUN_VECTORS / 2 <= room ? RUN_VECTORS / 2
                                     : RUN_VECTORS / 4;
}

/* Adds a strip of a run to the sums of each query, by its weight. Whichever are fewer, values or
 * weights, are scaled and held in registers. */
INLINE void add_value_strip(uint32_t type, size_t queries, const uint8_t *run, size_t from,
                            const float *weights, vf32 *sums)
{
    const size_t vectors = strip_vectors(queries);
    const bool holds_values = vectors < queries;
    vf32 held[QB_DIRECT_QUERIES];
    UNROLL
    for (size_t i = 0; i < qb_min(vectors, queries); i++) {
        held[i] = holds_values ? load_unscaled(type, run, from + i) : broadcast_f32(weights + i);
        held[i] = is_packed(type) ? held[i] * broadcast_f16(run) : held[i];
    }
    UNROLL
    for (size_t o = 0; o < qb_max(vectors, queries); o++) {
        const vf32 other =
            holds_values ? broadcast_f32(weights + o) : load_unscaled(type, run, from + o);
        UNROLL
        for (size_t i = 0; i < qb_min(vectors, queries); i++) {
            vf32 *sum = &sums[holds_values ? o * vectors + i : i * vectors + o];
            *sum = multiply_add(held[i], other, *sum);
            RENEW(*sum);
        }
    }
}

/* Vectors `from` onwards of the run at value `first`, summed over the block's columns. */
INLINE void sum_strip(uint32_t type, size_t queries, const struct qb_block *block,
                      const float *weights, size_t first, size_t from, vf32 *sums)
{
    const struct qb_cells v = block->v;
    const size_t vectors = strip_vectors(queries), offset = run_offset(type, first, v.width);
    uintptr_t ahead = v.ahead + offset + from * run_bytes(type) / RUN_VECTORS;
    const uint8_t *runs = v.head + offset;
    const size_t *at = v.offsets, *end = at + block->columns;
    size_t ahead_stride = v.ahead_stride;
    HIDE(runs);
    HIDE(ahead_stride);
    do {
        UNROLL
        for (size_t c = 0; c < 2; c++, weights += lanes_of(queries), ahead += ahead_stride) {
            prefetch_far(ahead, qb_divide_up(run_bytes(type) * vectors, RUN_VECTORS));
            add_value_strip(type, queries, runs + *at++, from, weights, sums);
        }
    } while (at < end);
}

INLINE void sum_directly(uint32_t type, size_t queries, const struct qb_band *band,
                         const struct qb_block *block, const float *weights, const float *fades)
{
    const size_t vectors = strip_vectors(queries), stride = qb_round_up(block->v.width, QB_RUN);
    for (size_t first = 0; first < stride; first += QB_RUN) {
        UNROLL
        for (size_t from = 0; from < RUN_VECTORS; from += vectors) {
            vf32 sums[REGISTERS] = {0};
            sum_strip(type, queries, block, weights, first, from, sums);
            CLOBBER(fades); /* or they would take the strip's registers */
            UNROLL
            for (size_t i = 0; i < queries * vectors; i++) {
                float *y = band->y + i / vectors * stride + first + (from + i % vectors) * LANES;
                store_f32(y,
                          multiply_add(load_f32(y), broadcast_f32(fades + i / vectors), sums[i]));
            }
        }
    }
}

INLINE void score_as(uint32_t type, const struct qb_band *band, const struct qb_block *block,
                     vf32 *scores)
{
#define SCORE(queries) score_directly(type, queries, band, block, scores)
    FOR_TOKENS(band->queries, QB_DIRECT_QUERIES, SCORE);
#undef SCORE
}

INLINE void sum_as(uint32_t type, const struct qb_band *band, const struct qb_block *block,
                   const vf32 *weights, const vf32 *fades)
{
#define SUM(queries) \
    sum_directly(type, queries, band, block, (const float *)weights, (const float *)fades)
    FOR_TOKENS(band->queries, QB_DIRECT_QUERIES, SUM);
#undef SUM
}

APART void score_direct(const struct qb_band *band, const struct qb_block *block, vf32 *scores)
{
#define SCORE(type) score_as(type, band, block, scores)
    FOR_CACHE_TYPE(block->k.type, SCORE);
#undef SCORE
}

APART void sum_direct(const struct qb_band *band, const struct qb_block *block, const vf32 *weights,
                      const vf32 *fades)
{
#define SUM(type) sum_as(type, band, block, weights, fades)
    FOR_CACHE_TYPE(block->v.type, SUM);
#undef SUM
}

static void attend_direct(struct qb_band *band, const struct qb_block *block)
{
    vf32 scores[QB_MAX_COLUMNS * QB_DIRECT_QUERIES / LANES], fades;
    score_direct(band, block, scores);
    weigh(band, block, scores, block->columns * band->lanes / LANES, 1, &fades);
    sum_direct(band, block, scores, &fades);
}

#endif
