/* A wide band: a lane for each query, against a decoded block.
 *
 * Both products broadcast the cache's numbers, so nothing is transposed, and no sum crosses lanes.
 * A tile is TILE_ROWS columns of scores, or TILE_ROWS values of y, by up to BAND_VECTORS vectors.
 * A block is decoded as [run][QB_MAX_COLUMNS][32 values], so every stride is a constant. */
#ifndef QB_KERNELS_ATTENTION_SIMD_WIDE_H
#define QB_KERNELS_ATTENTION_SIMD_WIDE_H

#include "kernels/attention/simd/cells.h"
#include "kernels/attention/simd/softmax.h"
#include "kernels/simd/tile.h"

enum { TILE_SUMS = TILE_ROWS * BAND_VECTORS, TILE_STEPS = 4, RUN_WORDS = QB_MAX_COLUMNS * QB_RUN };

static_assert(QB_COLUMN_STEP % TILE_ROWS == 0 && TILE_ROWS % 4 == 0, "tiles fill a block");
static_assert(BAND_VECTORS * LANES <= QB_MAX_BAND_LANES, "a band is wider than the driver allows");

/* A last, short run is filled with zeros. */
INLINE void decode_floats(uint32_t type, const struct qb_cells *cells, size_t columns)
{
    const size_t runs = cells->width / QB_RUN, rest = cells->width % QB_RUN;
    for (size_t c = 0; c < columns; c++) {
        const uint8_t *run = cells->head + cells->offsets[c];
        float *to = cells->decoded + c * QB_RUN;
        for (size_t r = 0; r < runs; r++, run += run_bytes(type), to += RUN_WORDS) {
            vf32 values[RUN_VECTORS];
            UNROLL
            for (size_t i = 0; i < RUN_VECTORS; i++)
                values[i] = load_values(type, run, i);
            UNROLL
            for (size_t i = 0; i < RUN_VECTORS; i++)
                store_f32(to + i * LANES, values[i]);
        }
        if (!is_packed(type) && rest) {
            UNROLL
            for (size_t i = 0; i < RUN_VECTORS; i++)
                store_f32(to + i * LANES, (vf32){0});
            convert_as(type, run, rest, QB_F32, (uint8_t *)to);
        }
    }
}

/* sums[row][v] += a[row][step] * b[step][v] for keys, or a[step][row] * b[step][v] for values. */
INLINE void multiply_tile(size_t vectors, bool of_keys, const float *a, const vf32 *b, size_t steps,
                          vf32 *sums)
{
    const vf32 *end = b + steps * vectors;
    do {
        UNROLL
        for (size_t step = 0; step < TILE_STEPS; step++, b += vectors) {
            vf32 held[BAND_VECTORS];
            UNROLL
            for (size_t v = 0; v < vectors; v++) {
                held[v] = b[v];
                RENEW(held[v]);
            }
            UNROLL
            for (size_t i = 0; i < TILE_ROWS * vectors; i++) {
                const size_t row = i / vectors;
                const float *words = a + (of_keys ? row : step) * QB_RUN;
                sums[i] = multiply_add_word(held[i % vectors], (const uint8_t *)words,
                                            of_keys ? step : row, sums[i]);
            }
        }
        a += TILE_STEPS * (of_keys ? 1 : QB_RUN);
    } while (b < end);
}

#ifdef INTEGER_SCORES
/* A decoded run of such keys is its codes, in this many words, then its scale. */
enum { RUN_PAIRS = QB_RUN / 2 };

INLINE void decode_codes(uint32_t type, const struct qb_cells *cells, size_t columns)
{
    const size_t runs = cells->width / QB_RUN;
    for (size_t c = 0; c < columns; c++) {
        const uint8_t *run = cells->head + cells->offsets[c];
        float *to = cells->decoded + c * QB_RUN;
        for (size_t r = 0; r < runs; r++, run += run_bytes(type), to += RUN_WORDS) {
            UNROLL
            for (size_t i = 0; i < RUN_PAIR_VECTORS; i++)
                store(to + i * LANES, (vu32)load_codes(type, run, i));
            to[RUN_PAIRS] = broadcast_f16(run)[0];
        }
    }
}

/* Adds one run to a tile's scores. Its sum is exact, and below 2^27. */
INLINE void multiply_codes(size_t vectors, const float *keys, const vu32 *q, vf32 *sums)
{
    vi32 exact[TILE_SUMS];
    UNROLL
    for (size_t pair = 0; pair < RUN_PAIRS; pair++, q += vectors) {
        UNROLL
        for (size_t i = 0; i < TILE_ROWS * vectors; i++) {
            const vu32 key = broadcast(keys + i / vectors * QB_RUN + pair);
            exact[i] = pair ? add_pairs(key, q[i % vectors], exact[i])
                            : multiply_pairs(key, q[i % vectors]);
        }
    }
    UNROLL
    for (size_t i = 0; i < TILE_ROWS * vectors; i++)
        sums[i] = multiply_add(to_f32(exact[i]),
                               broadcast_f32(keys + i / vectors * QB_RUN + RUN_PAIRS), sums[i]);
}
#endif

static void decode_cells(const struct qb_cells *cells, size_t columns)
{
#define DECODE(type) decode_floats(type, cells, columns)
    FOR_CACHE_TYPE(cells->type, DECODE);
#undef DECODE
}

static void decode_block(const struct qb_block *block)
{
#ifdef INTEGER_SCORES
    if (block->k.type == QB_Q8_0)
        decode_codes(QB_Q8_0, &block->k, block->columns);
    else if (block->k.type == QB_Q4_0)
        decode_codes(QB_Q4_0, &block->k, block->columns);
    else
#endif
        decode_cells(&block->k, block->columns);
    decode_cells(&block->v, block->columns);
}

INLINE void score_widely(size_t vectors, bool in_integers, const struct qb_band *band,
                         const struct qb_block *block, vf32 *scores)
{
    const size_t width = block->k.width;
    for (size_t column = 0; column < block->columns; column += TILE_ROWS) {
        const float *keys = block->k.decoded + column * QB_RUN;
        const vf32 *q = band->q;
        vf32 sums[TILE_SUMS] = {0};
        if (block->prefetches)
            prefetch_rows(&block->k, column, column + TILE_ROWS);
        for (size_t first = 0; first < width; first += QB_RUN, keys += RUN_WORDS) {
#ifdef INTEGER_SCORES
            if (in_integers)
                multiply_codes(vectors, keys, (const vu32 *)q + first / 2 * vectors, sums);
#endif
            if (!in_integers)
                multiply_tile(vectors, true, keys, q + first * vectors,
                              qb_min(width - first, QB_RUN), sums);
        }
        CLOBBER(band); /* or the gains would take the tile's registers */
        UNROLL
        for (size_t i = 0; i < TILE_ROWS * vectors; i++)
            *scores++ = sums[i] * load_f32(band->gains + i % vectors * LANES);
    }
}

INLINE void sum_widely(size_t vectors, const struct qb_band *band, const struct qb_block *block,
                       const vf32 *weights, const vf32 *fades)
{
    const size_t width = block->v.width, columns = block->columns;
    const size_t share = qb_divide_up(columns * TILE_ROWS, width);
    vf32 *y = (vf32 *)band->y;
    for (size_t first = 0, fetched = 0; first < width; first += TILE_ROWS, fetched += share) {
        const float *values = block->v.decoded + first / QB_RUN * RUN_WORDS + first % QB_RUN;
        vf32 sums[TILE_SUMS] = {0};
        if (block->prefetches)
            prefetch_rows(&block->v, fetched, qb_min(fetched + share, columns));
        multiply_tile(vectors, false, values, weights, columns, sums);
        CLOBBER(fades);
        UNROLL
        for (size_t i = 0; i < TILE_ROWS * vectors; i++, y++)
            *y = multiply_add(*y, fades[i % vectors], sums[i]);
    }
}

APART void score_wide(const struct qb_band *band, const struct qb_block *block, vf32 *scores)
{
#define SCORE(vectors)                                      \
    (query_bytes(block->k.type) < sizeof(float)             \
         ? score_widely(vectors, true, band, block, scores) \
         : score_widely(vectors, false, band, block, scores))
    FOR_TOKENS(band->lanes / LANES, BAND_VECTORS, SCORE);
#undef SCORE
}

APART void sum_wide(const struct qb_band *band, const struct qb_block *block, const vf32 *weights,
                    const vf32 *fades)
{
#define SUM(vectors) sum_widely(vectors, band, block, weights, fades)
    FOR_TOKENS(band->lanes / LANES, BAND_VECTORS, SUM);
#undef SUM
}

static void attend_wide(struct qb_band *band, const struct qb_block *block)
{
    vf32 scores[QB_MAX_COLUMNS * BAND_VECTORS], fades[BAND_VECTORS];
    score_wide(band, block, scores);
#define WEIGH(vectors) weigh(band, block, scores, block->columns, vectors, fades)
    FOR_TOKENS(band->lanes / LANES, BAND_VECTORS, WEIGH);
#undef WEIGH
    sum_wide(band, block, scores, fades);
}

#endif
