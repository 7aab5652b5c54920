/* Attention's micro-kernels, and their contract with the driver.
 *
 * A band is a few queries of one key-value head, and a block is a few columns of the cache. A
 * micro-kernel takes one band through one block: scores, their part of the softmax, then values.
 * Scores are in base 2, and lie as [column][band.lanes]. There are two kinds of band:
 *
 *     direct  Up to 4 queries. A vector lies along a row of the cache, which is read where it is.
 *     wide    A lane for each query. The block is decoded once, and serves many bands.
 *
 * Rows are read in runs of 32 values. Where the width is no multiple of that, the last run is moved
 * back to end with the row, and a direct band's q and y are laid out to match. */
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
};

#define QB_LOG2_E 1.44269504F
/* A weight under 2 to this power counts as 0, which keeps slow subnormal numbers out. */
#define QB_LEAST_POWER (-116.0F)

/* Lane i of each array belongs to query i % lanes, and they fill at least one vector. */
struct qb_band {
    alignas(QB_CACHE_LINE) float gains[QB_MAX_BAND_LANES]; /* from a dot product to its score */
    float slopes[QB_MAX_BAND_LANES];                       /* from the mask to what it adds */
    float peaks[QB_MAX_BAND_LANES];  /* the largest score so far, or -FLT_MAX */
    float totals[QB_MAX_BAND_LANES]; /* of 2^(score - peak); a query's lanes add up */
    size_t first, queries;           /* among those of its key-value head */
    size_t lanes;                    /* 1, 2 or 4 if direct, else whole vectors */
    /* Floats, or pairs of int16 if the kernels round them. Direct: [run][query][32 values]. Wide:
     * [word][lanes]. */
    void *q;
    float
        *y; /* the sum of 2^(score - peak) * v. Direct: [query][runs * 32]. Wide: [value][lanes] */
};

/* One head's keys, or values, in a block. */
struct qb_cells {
    uint32_t type;
    size_t width, row_bytes;
    const uint8_t *head;
    const size_t *offsets; /* from `head` to each column's row */
    float *decoded;        /* for wide bands: room for QB_MAX_COLUMNS rows of whole runs */
    /* For column c, `row_bytes` are prefetched at ahead + c * ahead_stride. */
    uintptr_t ahead;
    size_t ahead_stride;
};

struct qb_block {
    size_t columns;
    struct qb_cells k, v;
    const uint16_t *mask; /* f16, laid out as the scores; NULL if it would be all zeros */
    bool prefetches;      /* false once an earlier band has */
    float cap;            /* unless 0, a score s becomes cap * (2^s - 1) / (2^s + 1) */
};

struct qb_attention_kernels {
    const char *name;
    size_t lanes, band_vectors; /* of a vector; of the widest band */
    /* Rewrites whole runs of floats as int16 codes, for keys of a packed type, and returns their
     * one scale. NULL where the tier multiplies those keys as floats. */
    float (*round_query)(void *row, size_t width);
    void (*direct)(struct qb_band *band, const struct qb_block *block);
    void (*decode)(const struct qb_block *block);
    void (*wide)(struct qb_band *band, const struct qb_block *block);
};

#endif
