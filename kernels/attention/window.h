/* Which of a few adjacent columns each query sees. Those that none sees never enter a block. */
#ifndef QB_KERNELS_ATTENTION_WINDOW_H
#define QB_KERNELS_ATTENTION_WINDOW_H

#include "kernels/attention/attention.h"
#include "kernels/attention/band.h"

/* A row of the mask, which adjacent queries may share. */
struct qb_viewer {
    const uint8_t *mask; /* or NULL */
    size_t end;          /* it sees no column from here on */
    /* From column `from` on, the mask is hidden, then 0, then hidden, and those three runs end
     * here. That is all of a usual mask, and tasks that follow each other find it only once. */
    size_t from, run_ends[3];
    uint64_t visible; /* a bit for each column of the window */
    bool is_biased;   /* the mask adds something to a visible column */
};

/* Sets it to a row, or to NULL, for the columns from `from` to `to`. It starts zeroed. */
void qb_viewer_open(struct qb_viewer *viewer, const uint8_t *mask, size_t from, size_t to);

/* Set the first six members. */
struct qb_window {
    const struct qb_attention_job *job;
    const int32_t *row_list; /* or NULL */
    struct qb_viewer *viewers;
    size_t viewer_count, sharing; /* query i of the group has viewer i / sharing - first_viewer */
    size_t first_viewer;

    size_t first;  /* column */
    uint64_t seen; /* by any viewer */
    bool is_plain; /* no query needs a mask for the block */
    /* The block: the columns that are seen, then copies of the last, up to a QB_COLUMN_STEP. */
    size_t count;
    uint8_t columns[QB_MAX_COLUMNS];
    size_t origin; /* the row that the offsets count from */
    size_t k_offsets[QB_MAX_COLUMNS], v_offsets[QB_MAX_COLUMNS];
};

/* Moves to 1 to QB_MAX_COLUMNS columns from `first`. False if none of them is seen. */
bool qb_window_move(struct qb_window *window, size_t first, size_t width);

/* What to prefetch: the first row of the next `width` columns, if their rows follow each other, and
 * else the first of this block. */
size_t qb_window_next_row(const struct qb_window *window, size_t width);

/* Sets the band's `columns` and `is_masked`. */
void qb_window_show(const struct qb_window *window, struct qb_band *band);

/* Writes the mask of such a band, as weighing takes it. */
void qb_window_write_mask(const struct qb_window *window, const struct qb_band *band,
                          uint16_t *halves);

#endif
