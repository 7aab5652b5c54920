/* One run of quantbench-gemm, as its files share it. */
#ifndef QB_BENCH_GEMM_GEMM_RUN_H
#define QB_BENCH_GEMM_GEMM_RUN_H

#include "bench/gate/routine.h"
#include "bench/gemm/options.h"
#include "bench/host/prepared.h"
#include "profiles/roofline.h"

/* A plug-in under one cap on the instruction set. Each has a worker, since libraries take a cap
 * once for a process. */
struct gemm_backend {
    struct worker worker, profiler;
    const struct qb_tier *cap; /* or NULL */
    bool is_native, has_warned;
};

struct gemm_row {
    struct gemm_run *run;
    struct row *row; /* NULL if the filter left it out */
    struct gemm_backend *backend;
    struct product product;
    struct prepared *rival; /* the same in layout `rows`, to try against it; or NULL */
    enum gemm_cache cache;
    double call_seconds; /* roughly; 0 until it has been timed */
};

struct gemm_run {
    struct session session;
    struct gemm_options options;
    struct list plugins, backends, weights, prepared, rows, routines;
    const struct plugin *native; /* NULL unless it takes part */

    size_t ring_bytes; /* of the copies of each cold row */
    struct qb_roofline roofline;
    struct list limits; /* the latest for each tier and thread count */
    double gate_seconds;
};

/* cases.c: decides what to measure. */
void gemm_add_cases(struct gemm_run *run);

/* gemm_rows.c: sets `row`, given the other fields. `activations` is for its name. */
void gemm_add_row(struct gemm_row *row, const char *activations, const char *group);
/* Whether the backend said that it multiplies from that layout. */
bool gemm_row_is_in(const struct gemm_row *row, enum qb_layout layout);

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

/* rates.c: adds a turn's rates, and their shares of what the machine can do now. */
void gemm_count_rates(const struct gemm_row *row, struct round *round, double seconds);
/* Flags a finished cold row that read faster than memory can. */
void gemm_flag_warm_row(const struct gemm_row *row);

/* rerun.c: the command that runs this row alone, to be freed. */
char *gemm_rerun_command(const struct gemm_row *row);

#endif
