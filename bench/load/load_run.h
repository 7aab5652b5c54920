/* A run of quantbench-load: its backends, its rows, and what is known about each. */
#ifndef QB_BENCH_LOAD_LOAD_RUN_H
#define QB_BENCH_LOAD_LOAD_RUN_H

#include "bench/host/session.h"
#include "bench/load/footprint.h"
#include "bench/load/job.h"

enum { LOAD_MAX_POLICIES = 16 };

struct load_row {
    struct load_run *run;
    struct load_job job;
    struct lb_case *self;
    struct result *result;

    /* NULL until the first load has passed. */
    struct load_report *profile;
    struct load_report *timing;      /* the repetition with the highest peak RSS */
    struct load_report *small_pages; /* for RSS, where huge pages are imposed; else NULL */
};

/* What one flag says. NaN is no limit. */
struct load_budget {
    double for_all, by_policy[LOAD_MAX_POLICIES];
};

struct load_run {
    struct session session;

    GPtrArray *loaders;
    GPtrArray *rows;                             /* of struct load_row */
    struct cli_values policies, targets, caches; /* indices; a cache is 0 for warm and 1 for cold */
    uint64_t max_memory;
    struct load_budget budgets[BUDGET_FLAGS];
};

/* load_rows.c */

extern const char *const load_cache_names[2];
void load_add_rows(struct load_run *run);

/* budgets.c. Both exit on bad input. */

/* Each flag is "1.02" or "f32=1.02,packed=0.16". */
void load_read_budgets(struct load_run *run);
/* Gives each row its limits. A budget that no row would be held to is refused. */
void load_apply_budgets(const struct load_run *run);

#endif
