/* Whether this process's threads had their CPUs to themselves for a while. */
#ifndef QB_PROFILES_CONTENTION_H
#define QB_PROFILES_CONTENTION_H

#include <sched.h>

#include "profiles/process.h"

/* Totals over one or more watches. It starts zeroed. */
struct qb_contention {
    double seconds;   /* that were watched */
    double waiting;   /* in the run queue, by the thread that waited longest */
    double stolen;    /* at least, by the hypervisor, from the CPU that lost most */
    double throttled; /* by a cgroup's quota, for the average thread */
    uint64_t involuntary_switches;
    size_t active_threads; /* that ran at all */
};

/* The kernel's counters at one moment. */
enum { QB_MAX_WATCHED_THREADS = 1024 };
struct qb_contention_watch {
    double wall, cpu, throttled;
    uint64_t involuntary_switches;
    size_t thread_count;
    struct qb_thread_usage threads[QB_MAX_WATCHED_THREADS];
    double waiting[QB_MAX_WATCHED_THREADS]; /* NaN where the kernel does not say */
    uint64_t stolen_ticks[CPU_SETSIZE];
};

void qb_contention_begin(struct qb_contention_watch *watch);
/* Adds what happened since then. */
void qb_contention_end(const struct qb_contention_watch *watch, struct qb_contention *total);

/* Whether enough was lost to spoil a time. */
bool qb_is_disturbed(const struct qb_contention *contention);

#endif
