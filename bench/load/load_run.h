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

    /* NULL until the first load has passed. */
    struct load_report *profile;
    struct load_report *timing;      /* the repetition with the highest peak RSS */
    struct load_report *small_pages; /* for RSS, where huge pages are imposed; else NULL */
};

struct load_run {
    struct session session;
    struct qb_model_size size;

    struct list loaders, rows;
    struct cli_values policies, targets, caches; /* indices; a cache is 0 for warm and 1 for cold */
    bool policies_asked_for, targets_asked_for;
    uint64_t max_memory;
    double budgets[MEASURE_COUNT][LOAD_MAX_POLICIES]; /* NaN where there is none */
    bool named_budgets[MEASURE_COUNT][LOAD_MAX_POLICIES];
};

/* load_rows.c */

extern const char *const load_cache_names[2];
void load_add_rows(struct load_run *run);
void load_free_rows(struct load_run *run);

/* keys.c */

/* Sets the keys that are known beforehand, and those of the row's profile. */
void load_describe_row(const struct load_row *row);
void load_describe_profile(const struct load_row *row);
/* Of a row without figures, it has only the reason. */
struct footprint load_footprint(const struct load_row *row);

/* budgets.c */

/* Reads "1.02" or "f32=1.02,packed=0.16", or NULL for no budget. Exits on bad input. */
void load_parse_budget(struct load_run *run, enum measure measure, const char *text);
/* Sets the row's `budget` key, if it has any. */
void load_describe_budgets(const struct load_row *row);
/* Says which budgets are broken or could not be checked, and returns the exit status for that. */
enum exit_status load_enforce_budgets(const struct load_run *run);

#endif
