/* Several runs' loads, commit by commit, and the commits at which their memory jumped. */
#ifndef QB_BENCH_RESULTS_HISTORY_H
#define QB_BENCH_RESULTS_HISTORY_H

#include "bench/results/memory.h"

extern const struct tolerance jump_tolerance;

/* A policy or a program, at each commit. */
struct trend {
    const char *name;
    const struct result *cases[]; /* the worst of that commit, or NULL */
};

/* A change between a commit and the last one before it at which the same was measured. */
struct jump {
    const struct trend *trend;
    enum gauge gauge; /* the first that jumped */
    size_t from, to;  /* commits */
    double before, after;
};

struct history {
    GPtrArray *commits;       /* the last run of each, in the order of their first runs' dates */
    const struct run *newest; /* the last run of all */
    GPtrArray *trends;        /* all but the baselines */
    GPtrArray *jumps;         /* rises and falls, oldest first */
};

/* NULL unless the runs have loads at two commits or more. Runs of equal date keep their order. */
struct history *history_of(const GPtrArray *runs);
void history_free(struct history *history);

static inline const struct run *history_run(const struct history *history, size_t commit)
{
    return history->commits->pdata[commit];
}

#endif
