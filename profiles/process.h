/* What the kernel counts for a process: time, resident memory, and each thread's share. */
#ifndef QB_PROFILES_PROCESS_H
#define QB_PROFILES_PROCESS_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

double qb_wall_seconds(void);
double qb_cpu_seconds(void); /* of all threads */
double qb_thread_cpu_seconds(void);
double qb_cpu_seconds_of_thread(int id); /* one of this process, as gettid() names it */

/* How much more `a` is than `b`, if it is. */
static inline uint64_t qb_excess(uint64_t a, uint64_t b)
{
    return a > b ? a - b : 0;
}

static inline void qb_raise_to(uint64_t *most, uint64_t value)
{
    *most += qb_excess(value, *most);
}

struct qb_rss {
    uint64_t anonymous, file; /* bytes now */
    uint64_t peak;            /* of both together, since the last reset */
    uint64_t shared;          /* the part of `file` that is shared memory, or in tmpfs */
    uint64_t huge;            /* the part of `anonymous` that is in huge pages */
    /* The first two again, with each page divided among the processes that map it. */
    uint64_t anonymous_share, file_share;
};

/* Reads a process's directory, such as "/proc/self". Like the reset, it fails where /proc does not
 * offer the figures, as in some sandboxes. */
bool qb_rss_read(const char *directory, struct qb_rss *rss);
/* Far quicker, but from counters that each thread or CPU hands in only now and then, so that they
 * can be off by MiBs. It knows nothing of huge pages, or of who shares a page. */
bool qb_rss_glance(const char *directory, struct qb_rss *rss);
bool qb_rss_reset_peak(void);

/* A number from a process's or a thread's `stat` line. Fields count from 1, as in proc(5). */
uint64_t qb_stat_field(const char *line, int field);
/* Reads as much of DIRECTORY/NAME as fits, and ends it with a NUL. False if there was nothing. */
bool qb_read_proc(const char *directory, const char *name, char *text, size_t size);

struct qb_thread_usage {
    int id; /* as gettid() gives it */
    double cpu_seconds;
    uint64_t minor_faults, major_faults;
};

/* Writes the totals of up to `capacity` living threads, oldest first, and returns their number.
 * The times of another process's threads are in whole ticks of the kernel's clock. */
size_t qb_thread_usages(int process, struct qb_thread_usage *usages, size_t capacity);

#endif
