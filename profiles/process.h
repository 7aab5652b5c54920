/* What the kernel counts for this process: time, resident memory, and each thread's share. */
#ifndef QB_PROFILES_PROCESS_H
#define QB_PROFILES_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

double qb_wall_seconds(void);
double qb_cpu_seconds(void); /* of all threads */

struct qb_rss {
    uint64_t anonymous, file; /* bytes now; `file` includes files in tmpfs */
    uint64_t peak;            /* of both together, since the last reset */
};

/* Both fail where /proc does not offer them, as in some sandboxes. */
bool qb_rss_read(struct qb_rss *rss);
bool qb_rss_reset_peak(void);

struct qb_thread_usage {
    int id; /* as gettid() gives it */
    double cpu_seconds;
    uint64_t minor_faults, major_faults;
};

/* Writes the totals of up to `capacity` living threads, oldest first, and returns their number. */
size_t qb_thread_usages(struct qb_thread_usage *usages, size_t capacity);

#endif
