/* A direct band: a few queries against rows of the cache where they lie. */
#ifndef QB_KERNELS_ATTENTION_SIMD_DIRECT_H
#define QB_KERNELS_ATTENTION_SIMD_DIRECT_H

#include "kernels/attention/attention.h"
#include "kernels/attention/simd/cells.h"
#include "kernels/attention/simd/lanes.h"
#include "kernels/simd/tile.h"

/* Dot products under way at once: whole vectors of scores. */
enum { DIRECT_SUMS = REGISTERS / 2 };

static_assert(DIRECT_SUMS % LANES == 0 && QB_COLUMN_STEP % DIRECT_SUMS == 0, "tiles fill a block");

INLINE size_t lanes_of(size_t queries)
{
    return queries == 3 ? 4 : queries;
}

static_assert(QB_ATTENTION_MAX_WIDTH <= QB_RUN * QB_RUN, "qb_decoded_floats() holds every scale");

/* Decodes the scales of a packed type as [run][QB_MAX_COLUMNS]. Gathered first, they cost the
 * vector units next to nothing. */
static void decode_scales(const struct qb_cells *cells)
{
    const struct qb_cells c = *cells;
    const size_t runs = c.width / QB_RUN, stride = run_bytes(c.type);
    uint16_t halves[QB_ATTENTION_MAX_WIDTH / QB_RUN][QB_MAX_COLUMNS];
    for (size_t first = 0; first < c.columns; first += 8) {
        for (size_t r = 0; r < runs; r++) {
            const uint8_t *run = c.head + r * stride;
            HIDE(run);
            UNROLL
            for (size_t i = 0; i < 8; i++) {
                uint16_t half;
                memcpy(&half, run + c.offsets[first + i], sizeof half);
                ((volatile uint16_t *)halves[r])[first + i] = half; /* or gcc would shuffle */
            }
        }
    }
    for (size_t r = 0; r < runs; r++)
        for (size_t i = 0; i < c.columns; i += LANES)
            store_f32(c.decoded + r * QB_MAX_COLUMNS + i, load_f16((const uint8_t *)&halves[r][i]));
}

#ifdef INTEGER_SCORES
INLINE void add_key_codes(uint32_t type, size_t queries, const uint8_t *run, vf32 scale,
                          const vu32 *q, vf32 *sums)
{
    UNROLL
    for (size_t j = 0; j < queries; j++, q += RUN_PAIR_VECTORS) {
        vi32 sum = multiply_pairs((vu32)load_codes(type, run, 0), q[0]);
        UNROLL
        for (size_t i = 1; i < RUN_PAIR_VECTORS; i++)
            sum = add_pairs((vu32)load_codes(type, run, i), q[i], sum);
        sums[j] = add_product(to_f32(sum), scale, sums[j]);
    }
}
#endif

/* Adds one run of a tile's keys, times that of each query, to the lanes of their sums. */
INLINE void add_key_runs(uint32_t type, size_t queries, const uint8_t *runs, const size_t *offsets,
                         const float *scales, const vf32 *q, vf32 *sums)
{
    const size_t lanes = lanes_of(queries), columns = DIRECT_SUMS / lanes;
#ifdef INTEGER_SCORES
    if (is_packed(type)) {
        UNROLL
        for (size_t c = 0; c < columns; c++)
            add_key_codes(type, queries, runs + offsets[c], broadcast_f32(scales + c),
                          (const vu32 *)q, sums + c * lanes);
        return;
    }
#endif
    UNROLL
    for (size_t i = 0; i < RUN_VECTORS; i++) {
        vf32 held[QB_DIRECT_QUERIES];
        UNROLL
        for (size_t j = 0; j < queries; j++) {
            held[j] = q[j * RUN_VECTORS + i];
            RENEW(held[j]);
        }
        UNROLL
        for (size_t c = 0; c < columns; c++) {
            vf32 key = load_unscaled(type, runs + offsets[c], i);
            key = is_packed(type) ? key * broadcast_f32(scales + c) : key;
            UNROLL
            for (size_t j = 0; j < queries; j++)
                sums[c * lanes + j] = add_product(key, held[j], sums[c * lanes + j]);
        }
    }
}

INLINE void score_directly(uint32_t type, size_t queries, const struct qb_band *band,
                           const struct qb_cells *keys)
{
    const struct qb_cells k = *keys;
    const size_t columns = DIRECT_SUMS / lanes_of(queries), runs = qb_divide_up(k.width, QB_RUN);
    const uint8_t *last = k.head + run_offset(type, runs - 1, k.width);
    vf32 *scores = band->scores;
    for (size_t column = 0, end = band->columns; column < end; column += columns) {
        vf32 sums[DIRECT_SUMS] = {0};
        const vf32 *q = band->q;
        struct qb_ahead first = ahead_of(k.ahead, column, 0);
        const uint8_t *run = k.head;
        const float *scales = k.decoded + column;
        for (size_t r = runs; r > 0; r--, run += run_bytes(type), first.at += k.ahead.run_stride) {
            struct qb_ahead ahead = first;
            fetch_columns(&ahead, columns, run_bytes(type));
            add_key_runs(type, queries, is_packed(type) || r > 1 ? run : last, k.offsets + column,
                         scales, q, sums);
            scales += QB_MAX_COLUMNS;
            q += queries * QB_RUN * query_bytes(type) / VECTOR_BYTES;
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

/* One run of every column. */
struct value_runs {
    const uint8_t *runs;
    const size_t *offsets, *end;
    const float *weights;
    struct qb_ahead ahead;
};

/* Adds vectors `from` onwards of the runs to `y`, the first query's part of that run. */
INLINE void sum_strip(uint32_t type, size_t queries, const struct qb_band *band,
                      struct value_runs v, size_t from, float *y, size_t y_stride)
{
    enum { STEP = 4 };
    const size_t vectors = strip_vectors(queries), lanes = lanes_of(queries);
    vf32 sums[REGISTERS] = {0};
    HIDE(v.runs);
    do {
        if (from == 0)
            fetch_columns(&v.ahead, STEP, run_bytes(type));
        UNROLL
        for (size_t c = 0; c < STEP; c++) {
            const uint8_t *run = v.runs + *v.offsets++;
            UNROLL
            for (size_t i = 0; i < vectors; i++) {
                const vf32 value = load_unscaled(type, run, from + i);
                UNROLL
                for (size_t j = 0; j < queries; j++)
                    sums[j * vectors + i] = multiply_add_word(value, (const uint8_t *)v.weights,
                                                              c * lanes + j, sums[j * vectors + i]);
            }
        }
        v.weights += STEP * lanes;
    } while (v.offsets < v.end);
    CLOBBER(band); /* or the fades would take the strip's registers */
    UNROLL
    for (size_t i = 0; i < queries * vectors; i++) {
        float *to = y + i / vectors * y_stride + (from + i % vectors) * LANES;
        store_f32(to,
                  multiply_add(load_f32(to), broadcast_f32(band->fades + i / vectors), sums[i]));
    }
}

/* A packed run's scale goes into its column's weights, which are fewer than its values. */
INLINE void scale_weights(const struct qb_band *band, size_t lanes, const float *scales,
                          vf32 *scaled)
{
#define HALVED(lane) ((lane) / 2)
#define QUARTERED(lane) ((lane) / 4)
    const vf32 *weights = band->scores;
    for (const float *end = scales + band->columns; scales < end;) {
        UNROLL
        for (size_t c = 0; c < QB_COLUMN_STEP; c += LANES / lanes, scales += LANES / lanes) {
            const vu32 each = load(scales);
            const vu32 spread = lanes == 1   ? each
                                : lanes == 2 ? SHUFFLE(vu32, each, each, EACH_LANE(HALVED))
                                             : SHUFFLE(vu32, each, each, EACH_LANE(QUARTERED));
            *scaled++ = *weights++ * (vf32)spread;
        }
    }
}

INLINE void sum_directly(uint32_t type, size_t queries, const struct qb_band *band,
                         const struct qb_cells *values)
{
    const size_t runs = qb_divide_up(values->width, QB_RUN);
    vf32 scaled[QB_MAX_COLUMNS * QB_DIRECT_QUERIES / LANES];
    for (size_t r = 0; r < runs; r++) {
        struct value_runs v = {values->head + run_offset(type, r, values->width), values->offsets,
                               values->offsets + band->columns, band->scores,
                               ahead_of(values->ahead, 0, r)};
        if (is_packed(type)) {
            scale_weights(band, lanes_of(queries), values->decoded + r * QB_MAX_COLUMNS, scaled);
            v.weights = (const float *)scaled;
        }
        UNROLL
        for (size_t from = 0; from < RUN_VECTORS; from += strip_vectors(queries))
            sum_strip(type, queries, band, v, from, band->y + r * QB_RUN, runs * QB_RUN);
    }
}

INLINE void score_as(uint32_t type, const struct qb_band *band, const struct qb_cells *keys)
{
#define SCORE(queries) score_directly(type, queries, band, keys)
    FOR_TOKENS(band->queries, QB_DIRECT_QUERIES, SCORE);
#undef SCORE
}

INLINE void sum_as(uint32_t type, const struct qb_band *band, const struct qb_cells *values)
{
#define SUM(queries) sum_directly(type, queries, band, values)
    FOR_TOKENS(band->queries, QB_DIRECT_QUERIES, SUM);
#undef SUM
}

static void score_direct(const struct qb_band *bands, size_t count, const struct qb_cells *keys)
{
    if (is_packed(keys->type))
        decode_scales(keys);
#define SCORE(type) score_as(type, &bands[i], keys)
    for (size_t i = 0; i < count; i++)
        FOR_CACHE_TYPE(keys->type, SCORE);
#undef SCORE
}

static void sum_direct(const struct qb_band *bands, size_t count, const struct qb_cells *values)
{
    if (is_packed(values->type))
        decode_scales(values);
#define SUM(type) sum_as(type, &bands[i], values)
    for (size_t i = 0; i < count; i++)
        if (bands[i].columns > 0)
            FOR_CACHE_TYPE(values->type, SUM);
#undef SUM
}

#endif
