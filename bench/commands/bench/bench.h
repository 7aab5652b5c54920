/* What the files of `quantbench bench` share. Their functions exit on bad input. */
#ifndef QB_BENCH_COMMANDS_BENCH_BENCH_H
#define QB_BENCH_COMMANDS_BENCH_BENCH_H

#include <glib.h>

#include "bench/cli/flags.h"
#include "bench/host/sources.h"
#include "bench/load/footprint.h"
#include "bench/results/folder.h"

struct bench_model {
    const char *path; /* NULL for the default model */
    const char *name;
    const char *shape; /* the main one, which is all that a quick run multiplies; or NULL */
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
    const char *backends[RUN_PROGRAM_COUNT]; /* NULL for a program's default */
    const char *text, *ranking;              /* files that can be read more than once, or NULL */
    struct sources sources;
    double deadline; /* of --max-time */
};

/* plan.c: opens and scans the models, and decides on the steps. */
void bench_plan_make(struct bench_plan *plan);

/* arguments.c: a step's program and its arguments. `seconds` is its share of the time. Without
 * `out`, it only checks its flags and files. */
GPtrArray *bench_words(const struct bench_plan *plan, const struct bench_step *step, double seconds,
                       const char *out);

/* folder.c: the run's folder. It may be anyone's, so only files that are ours are moved. */
#define RUN_LOG "bench.log"
/* A new run gathers in a folder of its own inside `folder`, so an earlier one stays as it is.
 * Returns that, and refuses if a file of the user's is where one of the run's would go. */
const char *run_begin(const char *folder, size_t models);
/* Files the earlier run under its date, and puts the new one in its place. */
void run_commit(const char *folder, const char *gathered);
/* Says where the results so far are, or removes `gathered` if there are none. */
void run_abandon(const char *gathered);

#endif
