/* OpenMP's threads, kept at hand through many short steps.
 *
 * A token is hundreds of steps of some microseconds, and a parallel region for each would cost
 * system calls to start and to end. So one region lasts for all: its first thread leads, and the
 * others spin until it has work for them. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_CREW_H
#define QB_BENCH_BACKENDS_ACCELERATOR_CREW_H

#include <stdalign.h>
#include <stdatomic.h>

#include "bench/abi/quantbench_backend.h"
#include "kernels/memory.h"

typedef void crew_work(void *argument, const struct qb_team *team);

/* Set `threads`, and zero the rest. */
struct crew {    /* NOLINT(clang-analyzer-optin.performance.Padding): a line for each writer */
    int threads; /* that are wanted */
    int present; /* inside crew_lead(), how many OpenMP gave; else 0 */

    alignas(2 * QB_CACHE_LINE) atomic_uint posted;
    crew_work *work; /* NULL sends them home */
    void *argument;
    unsigned arrivals; /* before it */
    alignas(2 * QB_CACHE_LINE) atomic_uint finished;
    alignas(2 * QB_CACHE_LINE) atomic_uint arrived;
};

/* Calls `lead` on this thread, with the others standing by. */
void crew_lead(struct crew *crew, void (*lead)(void *argument), void *argument);

/* Returns when every thread has done the work. Outside crew_lead(), they are started for it. */
void crew_run(struct crew *crew, crew_work *work, void *argument);

#endif
