/* An exact heap profile of the whole process, from jemalloc's allocation hooks.
 *
 * It counts what is allocated between qb_heap_start() and qb_heap_stop(), by any thread and any
 * library, and the anonymous memory that they map. Freeing an older block changes nothing.
 * Allocation is about ten times slower meanwhile, so never time a profiled pass. */
#ifndef QB_PROFILES_HEAP_H
#define QB_PROFILES_HEAP_H

#include <stddef.h>
#include <stdint.h>

#include "kernels/error.h"

enum { QB_HEAP_MAX_THREADS = 512, QB_HEAP_MAX_POINTS = 100 };

/* No label was set. */
#define QB_HEAP_NO_LABEL SIZE_MAX

struct qb_heap_bytes {
    uint64_t allocated; /* in all, whether freed since or not */
    uint64_t peak;      /* the most that was live at once */
    uint64_t live;
};

struct qb_heap_thread {
    int id;                    /* as gettid() gives it */
    uint64_t allocated, freed; /* requested bytes */
    uint64_t allocations;
};

struct qb_heap_point {
    double seconds;
    uint64_t live; /* requested bytes */
};

struct qb_heap_profile {
    struct qb_heap_bytes requested;  /* what callers asked for */
    struct qb_heap_bytes size_class; /* what jemalloc rounded that up to; whole pages if mapped */
    uint64_t mapped;                 /* the part of requested.allocated that came from mmap() */
    uint64_t allocations, frees;
    size_t label_at_peak;
    size_t thread_count; /* threads beyond the limit are added to the last */
    struct qb_heap_thread threads[QB_HEAP_MAX_THREADS];
    size_t point_count; /* live bytes over time, thinned so that the peak stays */
    struct qb_heap_point points[QB_HEAP_MAX_POINTS];
};

/* Starts from zero. Fails where malloc() bypasses jemalloc, as under a sanitizer or valgrind: the
 * heap is then "not measured", which is not 0. One profile runs at a time.
 *
 * jemalloc 5.3 crashes in a thread that ends without having allocated since the hooks were switched
 * on or off. So start before making threads, and stop after they have ended. Starting again while
 * a profile runs switches nothing. */
bool qb_heap_start(struct qb_error *error);

/* Says what the calling thread now works on, such as a tensor's index, for `label_at_peak`. */
void qb_heap_label(size_t label);

/* The profile so far. Fails if the profiler had no memory to follow every block. */
bool qb_heap_read(struct qb_heap_profile *profile, struct qb_error *error);

/* From here on new blocks are left out, so that what stays live is what the work so far leaks. */
void qb_heap_follow_only_frees(void);

void qb_heap_stop(void);

/* Gives the kernel back the freed pages that jemalloc keeps, so that RSS starts from what is live.
 */
void qb_heap_purge(void);

#endif
