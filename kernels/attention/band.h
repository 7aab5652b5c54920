/* Attention's micro-kernels, and their contract with the driver.
 *
 * A band is a few queries of one key-value head, and a block is a few columns of the cache. The
 * micro-kernels take bands through one block: scores, their part of the softmax, then values.
 * Scores are in base 2. There are two kinds of band:
 *
 *     direct  Up to 4 queries. A vector lies along a row of the cache, which is read where it is.
 *     wide    A lane for each query. The block is decoded once, and serves many bands.
 *
 * Rows are read in runs of 32 values. Where the width is no multiple of that, a direct band moves
 * the last run back to end with the row, and its q and y are laid out to match. */
#ifndef QB_KERNELS_ATTENTION_BAND_H
#define QB_KERNELS_ATTENTION_BAND_H

#include <stdalign.h>

#include "kernels/memory.h"
#include "kernels/tier.h"

enum {
    QB_DIRECT_QUERIES = 4,
    QB_MAX_BAND_LANES = 48,
    QB_COLUMN_STEP = 16, /* a block has a multiple of this many columns */
    QB_MAX_COLUMNS = 64,
    QB_HIDDEN = 0xFC00, /* minus infinity, as f16 */
    /* A weight of 2 to this power counts as 0, which keeps slow subnormal numbers out. */
    QB_LEAST_POWER = -116,
};

#define QB_LOG2_E 1.44269504F

struct qb_band {
    /* Lane i of each array belongs to query i % lanes, and they fill at least one vector. */
    alignas(QB_CACHE_LINE) float gains[QB_MAX_BAND_LANES]; /* from a dot product to its score */
    float slopes[QB_MAX_BAND_LANES];                       /* from the mask to what it adds */
    float peaks[QB_MAX_BAND_LANES];  /* the largest score so far, or -FLT_MAX */
    float totals[QB_MAX_BAND_LANES]; /* of 2^(score - peak); a query's lanes add up */
    float fades[QB_MAX_BAND_LANES];  /* 2^(peak before this block - peak) */
    size_t first, queries;           /* among those of its key-value head */
    size_t lanes;                    /* 1, 2 or 4 if direct, else whole vectors */

    /* Floats, or int16 if the kernels round them. Direct: [run][query][32 values]. Wide:
     * [word][lanes]. */
    void *q;
    /* The sum of 2^(score - peak) * v. Direct: [query][runs * 32]. Wide: [value][lanes]. */
    float *y;

    size_t columns; /* how many of the block's it takes; may be 0 */
    bool is_masked; /* the mask is not 0 in all of them */
    void *scores;   /* [columns][lanes], which then become weights */
};

/* One head's keys, or values, in a block. */
struct qb_cells {
    uint32_t type;
    size_t width, columns;
    const uint8_t *head;
    const size_t *offsets; /* from `head` to each column's row */
    float *decoded;        /* room for qb_decoded_floats() */
    /* What to prefetch, as two streams: for run r of column c, a run's bytes at
     * at + c % 2 * to_partner + c / 2 * pair_stride + r * run_stride. */
    struct qb_ahead {
        uintptr_t at;
        size_t to_partner, pair_stride, run_stride;
    } ahead;
};

/* Wide bands decode a step of columns of the keys, or one run of all the values, so that it stays
 * in L1. Direct bands decode only the scales, and may read a vector too many. */
static inline size_t qb_decoded_floats(size_t key_width)
{
    return qb_max(QB_COLUMN_STEP * qb_round_up(key_width, QB_RUN), QB_MAX_COLUMNS * QB_RUN) +
           QB_COLUMN_STEP;
}

/* The two products, for bands of one kind. Between them, each band is weighed. */
struct qb_band_steps {
    void (*score)(const struct qb_band *bands, size_t count, const struct qb_cells *keys);
    void (*sum)(const struct qb_band *bands, size_t count, const struct qb_cells *values);
};

struct qb_attention_kernels {
    const char *name;
    size_t lanes, band_vectors; /* of a vector; of the widest band */
    /* Rewrites whole runs of floats as int16 codes, for keys of a packed type, and returns their
     * one scale. NULL where the tier multiplies those keys as floats. */
    float (*round_query)(void *row, size_t width);
    /* `mask` is f16, laid out as the scores, and read only if the band is masked. Before it is
     * added, a score s becomes cap * (2^s - 1) / (2^s + 1), unless `cap` is 0. */
    void (*weigh)(struct qb_band *band, const uint16_t *mask, float cap);
    struct qb_band_steps direct, wide;
};

#endif
