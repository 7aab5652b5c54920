/* Which of a few adjacent columns each query sees. Those that none sees never enter a block. */
#ifndef QB_KERNELS_ATTENTION_WINDOW_H
#define QB_KERNELS_ATTENTION_WINDOW_H

#include "kernels/attention/attention.h"
#include "kernels/attention/band.h"

/* A row of the mask, which adjacent queries may share. */
struct qb_viewer {
    const uint8_t *mask; /* or NULL */
    size_t end;          /* it sees no column from here on */
    uint64_t visible;    /* a bit for each column of the window */
    bool is_biased;      /* the mask adds something to a visible column */
};

/* Set the first six members. */
struct qb_window {
    const struct qb_attention_job *job;
    const int32_t *row_list; /* or NULL */
    struct qb_viewer *viewers;
    size_t viewer_count, sharing; /* query i of the group has viewer i / sharing - first_viewer */
    size_t first_viewer;

    size_t first;  /* column */
    uint64_t seen; /* by any viewer */
    /* The block: the columns that are seen, then copies of the last, up to a QB_COLUMN_STEP. */
    size_t count;
    uint8_t columns[QB_MAX_COLUMNS];
    size_t k_offsets[QB_MAX_COLUMNS], v_offsets[QB_MAX_COLUMNS];
};

/* Moves to 1 to QB_MAX_COLUMNS columns from `first`. False if none of them is seen. */
bool qb_window_move(struct qb_window *window, size_t first, size_t width);

/* What to prefetch: the first row of the next `width` columns, if their rows follow each other, and
 * else the first of this block. */
size_t qb_window_next_row(const struct qb_window *window, size_t width);

/* Sets the block's `columns`, which may be 0, and its `mask`, for a band. The mask is written to
 * `halves` if it is needed. */
void qb_window_show(const struct qb_window *window, const struct qb_band *band, uint16_t *halves,
                    struct qb_block *block);

#endif
