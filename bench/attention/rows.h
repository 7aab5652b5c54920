/* The rows of quantbench-attention: what a turn does, and their keys. */
#ifndef QB_BENCH_ATTENTION_ROWS_H
#define QB_BENCH_ATTENTION_ROWS_H

#include "bench/host/lineup.h"

struct attention_run {
    struct session session;
    struct lineup lineup;
    GPtrArray *memory; /* that the rows are in, to free */
};

/* Adds a row for each backend and thread count, all on one Gaussian cache. */
void attention_add_rows(struct attention_run *run, const struct attention_shape *shape,
                        enum warmth warmth, const char *group);

#endif
