/* The memory of another program, which runs unmodified with the profiler preloaded. */
#ifndef QB_PROFILES_PROGRAM_H
#define QB_PROFILES_PROGRAM_H

#include <regex.h>
#include <signal.h>

#include "profiles/heap.h"

struct qb_program {
    char *const *words;   /* a program that is sought in PATH, its arguments, and NULL */
    const char *profiler; /* the library's path */
    const regex_t *until; /* ends the profile when a line of output matches; or NULL */
    double timeout;       /* seconds, or 0 for none */
    sigset_t ignored;     /* the signals that the program starts out ignoring */
};

struct qb_program_profile {
    enum qb_program_end {
        QB_EXITED,
        QB_MATCHED,
        QB_TIMED_OUT
    } end;            /* after an exit, nothing is live */
    int status;       /* of the command's own process, as wait() gives it; 0 if we ended it */
    int interruption; /* SIGINT, SIGTERM, SIGHUP or SIGQUIT, if one came meanwhile */

    bool has_heap;
    struct qb_error heap_fault; /* why there is none, or what it missed, or "" */
    struct qb_heap_profile heap;
    struct qb_call_sites sites;

    /* Without the profiler's own tables. */
    bool has_rss;
    struct qb_rss most; /* the highest that each figure was */
    struct qb_rss last; /* at the match or the timeout; after an exit, at the highest reading */
    size_t point_count;
    struct qb_point points[QB_TIMELINE_POINTS];

    size_t thread_count; /* each as it was last seen */
    struct qb_thread_usage threads[QB_HEAP_MAX_THREADS];
};

/* Runs the program until it and all that it started have ended. After a match or the timeout they
 * get SIGTERM, and SIGKILL five seconds later. The program has our input and output, and the
 * signals that are sent to us. The caller must have one thread, and no other children.
 *
 * Fails only if the program cannot be started. `note` is told what a user would wonder about. */
bool qb_profile_program(const struct qb_program *program, struct qb_program_profile *profile,
                        void (*note)(const char *format, ...), struct qb_error *error);

#endif
