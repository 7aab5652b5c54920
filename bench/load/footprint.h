/* The memory that a load took, be it a policy's or another program's, as the figures of a result.
 * What was not measured stays unknown, and is never 0. */
#ifndef QB_BENCH_LOAD_FOOTPRINT_H
#define QB_BENCH_LOAD_FOOTPRINT_H

#include "bench/results/budget.h"
#include "loaders/load.h"
#include "profiles/heap.h"

struct footprint {
    const struct qb_heap_profile *heap; /* NULL if it was not measured */
    const struct qb_call_sites *sites;
    const char *heap_fault;   /* why it was not, or what it missed, or "" */
    bool has_exited;          /* so that it is not known what stayed after the load */
    const struct qb_rss *rss; /* NULL if it was not measured */

    /* Threads in the order in which they started: of the load whose times count, and of the one
     * whose heap was profiled. They may be the same. */
    const struct qb_thread_usage *timed, *profiled;
    size_t timed_count, profiled_count;
};

/* The size of the model as dense f32. Exits if it holds nothing. */
uint64_t footprint_floor(const struct qb_gguf *model);

/* The model comes first: ratios and limits need its floor. */
void footprint_describe_model(struct result *result, const struct qb_gguf *model);
void footprint_describe(struct result *result, const struct footprint *footprint);
GArray *footprint_timeline(const struct qb_point *points, size_t count);

enum { BUDGET_FLAGS = 5 };
extern const struct budget_flag {
    const char *name;
    enum budget_kind kind;
    bool is_ratio; /* to the floor; else its value is in bytes */
} budget_flags[BUDGET_FLAGS];

/* Gives the result the limit that a flag's value sets, unless that is NaN or it has a tighter one.
 */
void footprint_limit(struct result *result, const struct budget_flag *flag, double value);

#endif
