/* One run of quantbench-gemm, as its files share it. */
#ifndef QB_BENCH_GEMM_GEMM_RUN_H
#define QB_BENCH_GEMM_GEMM_RUN_H

#include "bench/gate/routine.h"
#include "bench/gemm/options.h"
#include "bench/host/lineup.h"
#include "bench/host/prepared.h"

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
    GPtrArray *memory;   /* the weights and rows, which are freed together */
    double gate_seconds;
};

/* Zeroed, and it lasts as long as the run. */
static inline void *gemm_allocate(struct gemm_run *run, size_t size)
{
    void *memory = g_malloc0(size);
    g_ptr_array_add(run->memory, memory);
    return memory;
}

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

/* rerun.c: the command that runs this row alone, to be freed. */
char *gemm_rerun_command(const struct gemm_row *row);

#endif
