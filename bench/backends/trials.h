/* Timing ways of fetching weights that are in no cache, to find this machine's best. */
#ifndef QB_BENCH_BACKENDS_TRIALS_H
#define QB_BENCH_BACKENDS_TRIALS_H

#include "kernels/gemm.h"

/* Types that take about as much arithmetic for a byte, and so are best fetched alike. */
enum tuning_family { TUNING_SHORT_BLOCKS, TUNING_LONG_BLOCKS, TUNING_FLOATS, TUNING_FAMILIES };

/* Takes about 0.2 s of this thread's time. */
void trials_run(const struct qb_tier *tier, struct qb_fetch best[TUNING_FAMILIES]);

/* Every pairing of some counts of streams with some depths of prefetching. */
enum { TRIAL_WAYS = 36 };
struct qb_fetch trial_way(size_t index);
/* Shuffled anew for each round, as what one way prefetches beyond its end helps the next. */
void trial_order(size_t *order, size_t count, size_t round);

/* The seconds that a way takes in one round, or NaN if there is no time for it. */
typedef double trial_timer(void *user, size_t way, size_t round);
/* The best of the first `count` ways, by heats, a semi-final and a final with ever more rounds. It
 * is `usual` if there is no time for the heats. */
size_t trials_choose(size_t count, size_t usual, trial_timer *time, void *user);

#endif
