/* A wide band: a lane for each query, against a decoded block.
 *
 * Both products broadcast the cache's numbers, so nothing is transposed, and no sum crosses lanes.
 * A tile is TILE_ROWS columns of scores, or TILE_ROWS values of y, by up to BAND_VECTORS vectors.
 */
#ifndef QB_KERNELS_ATTENTION_SIMD_WIDE_H
#define QB_KERNELS_ATTENTION_SIMD_WIDE_H

#include "kernels/attention/simd/cells.h"
#include "kernels/simd/tile.h"

enum {
    TILE_SUMS = TILE_ROWS * BAND_VECTORS,
    TILE_STEPS = 4,
    KEY_RUN_WORDS = QB_COLUMN_STEP * QB_RUN
};

static_assert(QB_COLUMN_STEP % (2 * TILE_ROWS) == 0 && TILE_ROWS % 4 == 0, "tiles fill a block");
static_assert(BAND_VECTORS * LANES <= QB_MAX_BAND_LANES, "a band is wider than the driver allows");

/* Decodes one run of `count` columns from `first`, as 32 words each. A last, short run is filled
 * with zeros. */
INLINE void decode_floats(uint32_t type, const struct qb_cells *cells, size_t run, size_t first,
                          size_t count, float *to)
{
    const uint8_t *runs = cells->head + run * run_bytes(type);
    const size_t *offsets = cells->offsets + first, rest = cells->width - run * QB_RUN;
    if (!is_packed(type) && rest < QB_RUN) {
        memset(to, 0, count * QB_RUN * sizeof *to);
        for (size_t c = 0; c < count; c++, to += QB_RUN)
            convert_as(type, runs + offsets[c], rest, QB_F32, (uint8_t *)to);
        return;
    }
    for (size_t c = 0; c < count; c++, to += QB_RUN) {
        vf32 values[RUN_VECTORS];
        UNROLL
        for (size_t i = 0; i < RUN_VECTORS; i++)
            values[i] = load_values(type, runs + offsets[c], i);
        UNROLL
        for (size_t i = 0; i < RUN_VECTORS; i++)
            store_f32(to + i * LANES, values[i]);
    }
}

static void decode_run(const struct qb_cells *cells, size_t run, size_t first, size_t count,
                       float *to)
{
#define DECODE(type) decode_floats(type, cells, run, first, count, to)
    FOR_CACHE_TYPE(cells->type, DECODE);
#undef DECODE
}

/* One vector needs more rows to keep the multipliers busy. */
INLINE size_t float_rows(size_t vectors)
{
    return vectors == 1 ? 2 * TILE_ROWS : TILE_ROWS;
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
            for (size_t i = 0; i < float_rows(vectors) * vectors; i++) {
                const size_t row = i / vectors, word = of_keys ? step : row;
                const uint8_t *words = (const uint8_t *)(a + (of_keys ? row : step) * QB_RUN);
                /* With two vectors, loading every word twice would fill the load ports. */
                sums[i] = vectors == 1 || (vectors == 2 && row % 2)
                              ? add_lone_word(held[i % vectors], words, word, sums[i])
                              : multiply_add_word(held[i % vectors], words, word, sums[i]);
            }
        }
        a += TILE_STEPS * (of_keys ? 1 : QB_RUN);
    } while (b < end);
}

#ifdef INTEGER_SCORES
/* A decoded run of such keys is its codes, in this many words, then its scale. */
enum { RUN_PAIRS = QB_RUN / 2 };

INLINE void decode_codes(uint32_t type, const struct qb_cells *keys, size_t run, size_t first,
                         float *to)
{
    const uint8_t *runs = keys->head + run * run_bytes(type);
    const size_t *offsets = keys->offsets + first;
    for (size_t c = 0; c < QB_COLUMN_STEP; c++, to += QB_RUN) {
        const uint8_t *from = runs + offsets[c];
        UNROLL
        for (size_t i = 0; i < RUN_PAIR_VECTORS; i++)
            store(to + i * LANES, (vu32)load_codes(type, from, i));
        to[RUN_PAIRS] = broadcast_f16(from)[0];
    }
}

INLINE void multiply_pair(size_t vectors, bool is_first, const float *keys, const vu32 *q,
                          vi32 *sums)
{
    UNROLL
    for (size_t i = 0; i < TILE_ROWS * vectors; i++) {
        const vu32 key = broadcast(keys + i / vectors * QB_RUN);
        sums[i] = is_first ? multiply_pairs(key, q[i % vectors])
                           : add_pairs(key, q[i % vectors], sums[i]);
    }
}

/* Adds one run to a tile's scores. Its sum is exact, and at most 2^27. */
INLINE void multiply_codes(size_t vectors, const float *keys, const vu32 *q, vf32 *sums)
{
    enum { STEP = 5 };
    vi32 exact[TILE_SUMS];
    multiply_pair(vectors, true, keys, q, exact);
    for (size_t first = 1; first < RUN_PAIRS; first += STEP) {
        UNROLL
        for (size_t i = 0; i < STEP; i++)
            multiply_pair(vectors, false, keys + first + i, q + (first + i) * vectors, exact);
    }
    UNROLL
    for (size_t i = 0; i < TILE_ROWS * vectors; i++)
        sums[i] = multiply_add(to_f32(exact[i]),
                               broadcast_f32(keys + i / vectors * QB_RUN + RUN_PAIRS), sums[i]);
}
#endif

/* A step of columns from `first`, as [run][column][32 words]. */
static void decode_keys(const struct qb_cells *keys, size_t first)
{
    for (size_t run = 0; run * QB_RUN < keys->width; run++) {
        float *to = keys->decoded + run * KEY_RUN_WORDS;
#ifdef INTEGER_SCORES
        if (keys->type == QB_Q8_0)
            decode_codes(QB_Q8_0, keys, run, first, to);
        else if (keys->type == QB_Q4_0)
            decode_codes(QB_Q4_0, keys, run, first, to);
        else
#endif
            decode_run(keys, run, first, QB_COLUMN_STEP, to);
    }
}

/* Prefetches go between tiles, a few at a time: a burst would stall the core. */
INLINE void fetch_tile(const struct qb_cells *cells, size_t column, size_t columns, size_t run)
{
    struct qb_ahead ahead = ahead_of(cells->ahead, column, run);
    if (cells->type == QB_F32)
        fetch_columns(&ahead, columns, run_bytes(QB_F32));
    else
        fetch_columns(&ahead, columns, run_bytes(QB_F16));
}

INLINE void score_widely(size_t vectors, bool in_integers, const struct qb_band *band,
                         const struct qb_cells *keys, size_t first_column, bool prefetches)
{
    const size_t width = keys->width, rows = in_integers ? TILE_ROWS : float_rows(vectors);
    vf32 *scores = (vf32 *)band->scores + first_column * vectors;
    for (size_t column = 0; column < QB_COLUMN_STEP; column += rows) {
        const float *decoded = keys->decoded + column * QB_RUN;
        const vf32 *q = band->q;
        vf32 sums[TILE_SUMS] = {0};
        for (size_t first = 0; first < width; first += QB_RUN, decoded += KEY_RUN_WORDS) {
            if (prefetches)
                fetch_tile(keys, first_column + column, rows, first / QB_RUN);
#ifdef INTEGER_SCORES
            if (in_integers)
                multiply_codes(vectors, decoded, (const vu32 *)q + first / 2 * vectors, sums);
#endif
            if (!in_integers)
                multiply_tile(vectors, true, decoded, q + first * vectors,
                              qb_min(width - first, QB_RUN), sums);
        }
        CLOBBER(band); /* or the gains would take the tile's registers */
        UNROLL
        for (size_t i = 0; i < rows * vectors; i++)
            *scores++ = sums[i] * load_f32(band->gains + i % vectors * LANES);
    }
}

INLINE void sum_widely(size_t vectors, const struct qb_band *band, const struct qb_cells *values,
                       size_t run, bool prefetches)
{
    const size_t width = qb_min(values->width - run * QB_RUN, QB_RUN), rows = float_rows(vectors);
    const size_t columns = band->columns;
    const vf32 *weights = band->scores;
    vf32 *y = (vf32 *)band->y + run * QB_RUN * vectors;
    for (size_t first = 0, fetched = 0; first < width; first += rows) {
        vf32 sums[TILE_SUMS] = {0};
        for (size_t c = 0; c < columns; c += QB_COLUMN_STEP, fetched += rows / 2) {
            if (prefetches)
                fetch_tile(values, fetched, rows / 2, run);
            multiply_tile(vectors, false, values->decoded + c * QB_RUN + first,
                          weights + c * vectors, QB_COLUMN_STEP, sums);
        }
        CLOBBER(band); /* likewise the fades */
        UNROLL
        for (size_t i = 0; i < rows * vectors; i++, y++)
            *y = multiply_add(*y, load_f32(band->fades + i % vectors * LANES), sums[i]);
    }
}

APART void score_band(const struct qb_band *band, const struct qb_cells *keys, size_t first,
                      bool prefetches)
{
    const bool in_integers = query_bytes(keys->type) < sizeof(float);
#define SCORE(vectors)                                                        \
    (in_integers ? score_widely(vectors, true, band, keys, first, prefetches) \
                 : score_widely(vectors, false, band, keys, first, prefetches))
    FOR_TOKENS(band->lanes / LANES, BAND_VECTORS, SCORE);
#undef SCORE
}

APART void sum_band(const struct qb_band *band, const struct qb_cells *values, size_t run,
                    bool prefetches)
{
#define SUM(vectors) sum_widely(vectors, band, values, run, prefetches)
    FOR_TOKENS(band->lanes / LANES, BAND_VECTORS, SUM);
#undef SUM
}

/* The last band prefetches, as under a causal mask it sees the most. */
static void score_wide(const struct qb_band *bands, size_t count, const struct qb_cells *keys)
{
    for (size_t first = 0; first < keys->columns; first += QB_COLUMN_STEP) {
        decode_keys(keys, first);
        for (size_t i = 0; i < count; i++)
            if (bands[i].columns > first)
                score_band(&bands[i], keys, first, i + 1 == count);
    }
}

static void sum_wide(const struct qb_band *bands, size_t count, const struct qb_cells *values)
{
    for (size_t run = 0; run * QB_RUN < values->width; run++) {
        decode_run(values, run, 0, values->columns, values->decoded);
        for (size_t i = 0; i < count; i++)
            if (bands[i].columns > 0)
                sum_band(&bands[i], values, run, i + 1 == count);
    }
}

#endif
