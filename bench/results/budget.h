/* Limits on a load's memory. Each is met, broken or not checked, and only the first passes. */
#ifndef QB_BENCH_RESULTS_BUDGET_H
#define QB_BENCH_RESULTS_BUDGET_H

#include "bench/base/fail.h"
#include "bench/results/result.h"

enum budget_kind { BUDGET_PEAK, BUDGET_RSS, BUDGET_TRANSIENT, BUDGET_GROWTH, BUDGET_KINDS };

/* One of a result's budgets. */
struct budget {
    enum budget_state state; /* 0 if the result has none of this kind */
    const char *measure;     /* "peak heap" */
    double bytes, limit_bytes;
};
struct budget budget_of(const struct result *result, enum budget_kind kind);

/* Sets the state of each limit that the result has, from its figures and from how it ended. */
void budget_judge(struct result *result);

/* Why the result cannot meet a limit of this kind, whatever its figure; or NULL. */
const char *budget_obstacle(const struct result *result, enum budget_kind kind);

/* Whether it has figures, and they are of the whole load. */
bool load_is_complete(const struct result *result);

/* A command's status, from what it was without the budgets of these results. A failure outweighs
 * a budget that was not checked. */
int budget_status(int status, const GPtrArray *results);

#endif
