/* What the files of `quantbench bench` share. Their functions exit on bad input. */
#ifndef QB_BENCH_COMMANDS_BENCH_BENCH_H
#define QB_BENCH_COMMANDS_BENCH_BENCH_H

#include <glib.h>
#include <limits.h>

#include "bench/cli/flags.h"
#include "bench/host/sources.h"
#include "bench/load/footprint.h"
#include "bench/results/folder.h"

struct bench_model {
    const char *path; /* NULL for the default model */
    char name[NAME_MAX + 1];
    char shape[48]; /* the main one, which is all that a quick run multiplies; or "" */
    /* The first file of the same model, whose step runs them all; NULL if it cannot be run. */
    const struct bench_model *first;
    bool has_reference; /* --reference is a file of this model */
};

struct bench_step {
    enum run_program program;
    size_t model;
    double start, share; /* its expected place in the run's time, from 0 to 1 */
};

struct bench_plan {
    struct bench_model models[CLI_MAX_ITEMS];
    struct bench_step steps[CLI_MAX_ITEMS * RUN_PROGRAM_COUNT];
    size_t model_count, step_count;
    char *backends[RUN_PROGRAM_COUNT]; /* NULL for a program's default */
    char *text, *ranking;              /* files that can be read more than once, or NULL */
    struct sources sources;
    double deadline; /* of --max-time */
};

/* plan.c: opens and scans the models, and decides on the steps. */
void bench_plan_make(struct bench_plan *plan);
void bench_plan_free(struct bench_plan *plan);

/* arguments.c: those of a step's program, to g_strfreev(). `seconds` is its share of
 * the time. Without `out`, it only checks its flags and files. */
char **bench_arguments(const struct bench_plan *plan, const struct bench_step *step, double seconds,
                       const char *out);

#endif
