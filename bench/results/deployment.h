/* Which server to run. The search of `tune` and its report both ask here. */
#ifndef QB_BENCH_RESULTS_DEPLOYMENT_H
#define QB_BENCH_RESULTS_DEPLOYMENT_H

#include "bench/results/race.h"

/* A server's peak differs a little from run to run, so it must have this much room. */
#define DEPLOYMENT_HEADROOM 1.02

/* What it loses against the reference, by the measure that it has a limit on: KL, or what its tau
 * or its cosine lacks. */
double deployment_loss(const struct result *result);
double deployment_loss_limit(const struct result *result);
enum defect deployment_defect(const struct result *result);

/* How many times as fast as the leader a challenger must be to take its place: 0 if it is better at
 * any speed, and infinite if it is worse at any. */
double deployment_hurdle(const struct result *challenger, const struct result *leader);

/* Any of them may be NULL. */
struct deployment {
    const struct result *baseline;
    const struct result *nearest; /* the best of the finalists */
    const struct result *answer;  /* that one, if it qualifies */
};

/* `all` is a run's results, of any kinds. */
struct deployment deployment_of(const GPtrArray *all);

/* What would make a case fit that does not. A count is 0 where none is small enough. */
struct remedies {
    double bytes, slots, tokens_in_a_slot;
};
struct remedies deployment_remedies(const struct result *result);

#endif
