/* One backend's cases summed up against a peer's, or against the roofline. Every figure is a
 * geometric mean of ratios within a round, and its interval comes from the rounds. */
#ifndef QB_BENCH_RESULTS_SCORES_H
#define QB_BENCH_RESULTS_SCORES_H

#include "bench/results/run.h"

struct score {
    struct lb_ratio mean, lowest_type, lowest_case;
    const struct result *of_type, *of_case; /* where those two are; NULL if nothing was compared */
    bool disturbed;                         /* any case that counts */
    const char *left_out;                   /* the types that passed and were never compared */
};

/* A case counts if it and one of the peer's are each other's counterparts, and the peer's has no
 * warning. With no `peer`, it counts for its share of the roofline. */
struct score score_of(const struct run *run, const GPtrArray *cases, const char *peer);

#endif
