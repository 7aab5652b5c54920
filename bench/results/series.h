/* Matrix products summed up over their shapes. A list of shapes is a GPtrArray of their names. */
#ifndef QB_BENCH_RESULTS_SERIES_H
#define QB_BENCH_RESULTS_SERIES_H

#include "bench/results/groups.h"

/* The groups by workload that multiply a model's own tensors; or all, if there was no model. */
GPtrArray *model_workloads(const GPtrArray *cases);

/* The shapes that every group has. */
GPtrArray *common_shapes(const GPtrArray *groups);

/* One product of each shape. One rejected case rejects the series, which then has no rounds. */
struct series {
    enum outcome outcome; /* absent if a shape is */
    double flops, weight_bytes;
    bool disturbed, warned; /* any of its cases */
    size_t rounds;
    double seconds[MAX_ROUNDS];
};

/* Takes each shape's fastest case, so a backend is at its best layout and activation format. */
struct series series_of(const GPtrArray *cases, const GPtrArray *shapes);
struct spread gigaflops_of(const struct series *series);

#endif
