/* What a load's memory is measured by, and when it counts as grown. */
#ifndef QB_BENCH_RESULTS_MEMORY_H
#define QB_BENCH_RESULTS_MEMORY_H

#include "bench/results/budget.h"
#include "bench/results/run.h"

enum gauge { PEAK_HEAP, PEAK_RSS, HEAP_ALLOCATED, GAUGES };

extern const struct gauge_names {
    const char *words, *key;
} gauge_names[GAUGES];

/* Over the model's size as dense f32. NaN if it was not measured, or `load` is NULL. */
double gauge_ratio(const struct result *load, enum gauge gauge);
double gauge_bytes(const struct result *load, enum gauge gauge);
/* The tightest of its budgets on that gauge, in bytes; or NaN. */
double gauge_limit(const struct result *load, enum gauge gauge);

/* The one rule of `compare` and of a history: a ratio has grown if it rose by more than a share of
 * itself plus a slack, which keeps a few small blocks from counting where there is almost no heap.
 */
struct tolerance {
    double share, slack;
};

static inline bool has_grown(double before, double after, struct tolerance tolerance)
{
    return after > before * (1 + tolerance.share) + tolerance.slack;
}

/* By its outcome, then by a broken budget, and then by its peak. Any is worse than NULL. */
bool is_worse_load(const struct result *load, const struct result *other);
/* For each policy and program, the worst case over thread counts and page-cache states. */
GPtrArray *worst_loads(const struct run *run);
/* With what tells it from its policy's other cases: "f32 on 2 threads from a cold cache". */
const char *load_in_full(const struct result *load);

#endif
