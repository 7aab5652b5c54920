/* Several runs' loads, commit by commit, and the commits at which their memory jumped. */
#ifndef QB_BENCH_RESULTS_HISTORY_H
#define QB_BENCH_RESULTS_HISTORY_H

#include "bench/results/memory.h"

extern const struct tolerance jump_tolerance;

/* A policy or a program, or one of its rows, at each commit. */
struct trend {
    const char *name;
    GPtrArray *rows;              /* a policy's: the trend of each of its cases */
    const struct result *cases[]; /* or NULL; a policy has the worst of its rows' */
};

/* NaN unless that load ran to its end there. */
double trend_ratio(const struct trend *trend, size_t commit, enum gauge gauge);

/* A change between a commit and the last one before it at which the same was measured. */
struct jump {
    const struct trend *trend, *policy;
    enum gauge gauge; /* the first that jumped */
    size_t from, to;  /* commits */
    double before, after;
};

struct history {
    GPtrArray *commits;       /* the last run of each, in the order of their first runs' dates */
    const struct run *newest; /* the current run, or else the last of all */
    GPtrArray *trends;        /* of each policy but the baselines */
    GPtrArray *jumps;         /* rises and falls, oldest first */
};

/* NULL unless the runs have loads at two commits or more. */
struct history *history_of(const GPtrArray *runs);
void history_free(struct history *history);

/* Oldest first. Runs of equal date keep their order. */
void sort_by_date(GPtrArray *runs);

/* Gives each of a run's loads a budget on growth, and judges it. `earlier` is oldest first. A run
 * is good if nothing in it failed, timed out or broke a budget. */
void limit_growth(const struct run *run, const GPtrArray *earlier, double fraction);

static inline const struct run *history_run(const struct history *history, size_t commit)
{
    return history->commits->pdata[commit];
}

#endif
