/* One run of quantbench-gemm, as its files share it. */
#ifndef QB_BENCH_GEMM_GEMM_RUN_H
#define QB_BENCH_GEMM_GEMM_RUN_H

#include "bench/cli/kernel_flags.h"
#include "bench/gate/routine.h"
#include "bench/host/lineup.h"
#include "bench/host/prepared.h"

struct gemm_shape {
    size_t n, k;
};

/* An empty list means that the flag was not given. */
struct gemm_options {
    struct cli_values types;       /* indices in qb_types */
    struct cli_values activations; /* of enum qb_activations */
    struct cli_values layouts;     /* of enum qb_layout */
    struct cli_values caches;      /* of enum warmth */
    struct cli_values tokens;
    struct gemm_shape shapes[CLI_MAX_ITEMS];
    size_t shape_count;
};

struct gemm_row {
    struct gemm_run *run;
    struct row *row; /* NULL if the filter left it out */
    struct contender *backend;
    struct product product;
    struct prepared *rival; /* the same in layout `rows`, to try against it; or NULL */
    enum warmth cache;
    double call_seconds; /* roughly; 0 until it has been timed */
};

struct gemm_run {
    struct session session;
    struct gemm_options options;
    struct lineup lineup;
    GPtrArray *prepared; /* of struct prepared */
    double gate_seconds;
};

/* options.c: exits on a mistake. */
void gemm_read_options(struct gemm_options *options);

/* cases.c: decides what to measure. */
void gemm_add_cases(struct gemm_run *run);

/* gemm_rows.c: sets `row`, given the other fields. `activations` is for its name. */
void gemm_add_row(struct gemm_row *row, const char *activations, const char *group);

/* conversions.c: adds the conversions of a matrix between --layouts. */
void gemm_add_conversions(struct gemm_run *run, struct weights *weights);
/* gathers.c: with --layouts nbits, adds look-ups of `tokens` rows of a matrix. */
void gemm_add_gathers(struct gemm_run *run, struct weights *weights, size_t tokens);

/* gemm_rows.c: adds a row of either kind, which runs in this process. NULL if it is filtered out.
 */
struct row *gemm_add_routine(struct gemm_run *run, struct weights *weights, enum qb_layout layout,
                             const char *name, const char *group, struct row row);
bool gemm_time_routine(const struct gemm_run *run, const struct gate_routine *routine,
                       struct turn *turn);

#endif
