/* The threads that run a pass's steps between its products.
 *
 * Idle OpenMP threads spin. That suits a backend that multiplies on the same threads, but it takes
 * the cores from one that has a pool of its own. Such a backend gets helpers that sleep instead. */
#ifndef QB_BENCH_WORKER_FORWARD_TEAM_H
#define QB_BENCH_WORKER_FORWARD_TEAM_H

#include "bench/abi/quantbench_backend.h"

typedef void team_step(const void *work, size_t task);

/* Set `threads`, and zero the rest. */
struct team {
    size_t threads;
    bool started;
    struct team_helpers *helpers;
};

/* To be called after a product, which shows what threads the backend uses. Until the first call,
 * steps may run on the caller's thread alone; later calls cost nothing. */
void team_start(struct team *team, const struct qb_host *host);
void team_stop(struct team *team);

/* Returns when tasks 0 to count - 1 are done. They are begun in that order. */
void team_run(const struct team *team, size_t count, team_step *step, const void *work);

#endif
