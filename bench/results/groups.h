/* Sorting cases into groups. Both a set of cases and a list of groups are a GPtrArray that the
 * caller unrefs; neither owns the cases. */
#ifndef QB_BENCH_RESULTS_GROUPS_H
#define QB_BENCH_RESULTS_GROUPS_H

#include "bench/results/run.h"

enum axis {
    BY_BACKEND,
    BY_TYPE,
    BY_ACTIVATIONS,
    BY_WORKLOAD,
    BY_SHAPE,
    BY_THREADS,
    BY_SCORE,
    BY_POLICY,
    BY_REASON
};

/* In words: "1 token, cold cache", "3072 x 1024", "2 threads", "ggml f32". */
const char *value_along(enum axis axis, const struct result *result);

/* Those of a kind that were not skipped. */
GPtrArray *cases_of(const struct run *run, enum result_kind kind);
GPtrArray *cases_with(const GPtrArray *cases, enum axis axis, const char *value);
/* No group is empty. Types, workloads and threads ascend; the others keep the cases' order. */
GPtrArray *groups_of(const GPtrArray *cases, enum axis axis);
/* Their values, in the same order. */
GPtrArray *values_of(const GPtrArray *cases, enum axis axis);

static inline const struct result *first_of(const GPtrArray *cases)
{
    return cases->pdata[0];
}

/* The weightiest of their outcomes. */
enum outcome outcome_of_all(const GPtrArray *cases);
/* Those with the highest thread count. */
GPtrArray *cases_on_most_threads(const GPtrArray *cases);

#endif
