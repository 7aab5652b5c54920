/* An exact heap profile: every block, and every touched page of mapped memory, of every thread and
 * library, in a process and in those that it starts. What they share counts once.
 *
 * The counting is done by a library, profiles/preload/, which stands in for malloc() and passes
 * each call on to the process's own allocator. It is present only in a process that was started
 * with it preloaded, so it costs a timed process nothing. Such a process can profile a part of
 * itself with the functions below, and profiles/program.h profiles another program from outside. */
#ifndef QB_PROFILES_HEAP_H
#define QB_PROFILES_HEAP_H

#include <stddef.h>
#include <stdint.h>

#include "kernels/error.h"
#include "profiles/process.h"
#include "profiles/timeline.h"

enum { QB_HEAP_MAX_THREADS = 512, QB_HEAP_MAX_SITES = 12 };

/* No label was set. */
#define QB_HEAP_NO_LABEL SIZE_MAX

struct qb_heap_bytes {
    uint64_t allocated; /* in all, whether freed since or not */
    uint64_t peak;      /* the most that was live at once */
    uint64_t live;
};

struct qb_heap_thread {
    int id;                    /* as gettid() gives it */
    unsigned process;          /* counting from 0, as for `process_count` */
    uint64_t allocated, freed; /* requested bytes, mappings included */
    uint64_t allocations;
    /* Blocks in the allocator's size classes, by our count and by jemalloc's counters, if any. As
     * in those, a block that is resized counts as freed and allocated anew. */
    struct qb_heap_turnover {
        uint64_t allocated, freed;
    } size_class, jemalloc;
};

/* jemalloc's `stats.*`, in bytes. */
struct qb_jemalloc_stats {
    uint64_t allocated, active, resident, mapped, retained;
};

struct qb_heap_profile {
    struct qb_heap_bytes requested;  /* what callers asked for */
    struct qb_heap_bytes size_class; /* what the allocator rounded that up to */
    struct qb_heap_bytes blocks;     /* the part of `requested` that came from the malloc family */
    uint64_t allocations, frees;
    size_t label_at_peak;
    size_t process_count; /* a process that runs another program counts again */
    size_t thread_count;  /* threads beyond the limit are added to the last */
    struct qb_heap_thread threads[QB_HEAP_MAX_THREADS];
    size_t point_count; /* live requested bytes over time */
    struct qb_point points[QB_TIMELINE_POINTS];

    bool has_jemalloc; /* only a process that profiles itself has its statistics */
    struct qb_jemalloc_stats jemalloc;
    uint64_t disagreement; /* what jemalloc counted for the threads, and the profile did not */

    /* What the profile can account for in RSS. */
    uint64_t most_anonymous; /* the heap, the allocator's spare pages, stacks and libraries' data */
    uint64_t most_files;     /* programs, libraries and files that were mapped */
    uint64_t own_bytes;      /* the profiler's tables, in the process where they were largest */
    bool has_own_malloc;     /* in some process, of whose heap only the mappings can be seen */
};

/* A place in the code that allocates. Wrappers such as `operator new` are passed over. */
struct qb_call_site {
    char function[160], caller[160]; /* "" if the code has no symbol */
    char library[80];                /* a file's name, without its directory */
    char location[96];               /* "load.c:42", or else the offset in the library */
    uint64_t allocated, at_peak, live, allocations;
};

/* Those that allocated most, held most at the peak, and gave most back after it. */
struct qb_call_sites {
    size_t count;
    struct qb_call_site sites[QB_HEAP_MAX_SITES]; /* by `allocated`, the largest first */
};

/* The entry "LD_PRELOAD=..." that gives a child the profiler at the path `library`. The caller
 * frees it. NULL if there is no such file. */
char *qb_heap_preload(const char *library, struct qb_error *error);

/* False in a build with a sanitizer, whose own allocator leaves no room for the profiler. */
bool qb_heap_is_possible(void);

/* Starts from zero, after which freeing an older block changes nothing. Fails in a process without
 * the profiler: the heap is then "not measured", which is not 0. */
bool qb_heap_start(struct qb_error *error);

/* Says what the calling thread now works on, such as a tensor's index, for `label_at_peak`. */
void qb_heap_label(size_t label);

/* The profile so far. Fails if the profiler could not follow every block. */
bool qb_heap_read(struct qb_heap_profile *profile, struct qb_error *error);

/* From here on new blocks are left out, so that what stays live is what the work so far leaks. */
void qb_heap_follow_only_frees(void);

/* Call this only after qb_heap_follow_only_frees() or qb_heap_stop(), since it allocates. */
void qb_heap_find_sites(struct qb_call_sites *sites);

void qb_heap_stop(void);

/* Gives the kernel back the freed pages that jemalloc keeps, so that RSS starts from what is live.
 */
void qb_heap_purge(void);

/* Whether this process gets huge pages without asking, from the kernel or from jemalloc. */
bool qb_huge_pages_are_imposed(void);
/* If so, turns them off for this process and all that it starts. A huge page for each scrap of
 * scratch would make RSS depend on a setting of the machine. */
void qb_decline_imposed_huge_pages(void);

/* Holds a profile against jemalloc's own counts, and against the most that the kernel found
 * resident while it ran (`rss`, or NULL). Fails with what the profile has missed. */
bool qb_heap_check(const struct qb_heap_profile *profile, const struct qb_rss *rss,
                   struct qb_error *error);

#endif
