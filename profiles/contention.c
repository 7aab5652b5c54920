#include "profiles/contention.h"

#include <ctype.h>
#include <math.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>
#include <unistd.h>

#include "profiles/system.h"

static const double tolerated_share = 0.05;
static const double waking_seconds = 1e-4; /* what it may take a sleeping thread to get going */
static const double slice_seconds = 3e-3;  /* the scheduler's, about */

/* The second of schedstat's numbers, in nanoseconds. */
static double waiting_of(int thread)
{
    char name[64], line[128], *rest;
    snprintf(name, sizeof name, "%d/schedstat", thread);
    const bool known =
        qb_read_proc("/proc/self/task", name, line, sizeof line) && strtod(line, &rest) > 0;
    return known ? 1e-9 * strtod(rest, NULL) : NAN;
}

/* The eighth number on each CPU's line. */
static void read_stolen_ticks(uint64_t ticks[CPU_SETSIZE])
{
    FILE *file = fopen("/proc/stat", "re");
    char line[256], *rest;
    memset(ticks, 0, CPU_SETSIZE * sizeof *ticks);
    while (file && fgets(line, sizeof line, file) && strncmp(line, "cpu", 3) == 0) {
        const size_t cpu = strtoul(line + 3, &rest, 10);
        for (int field = 0; isdigit((unsigned char)line[3]) && cpu < CPU_SETSIZE && field < 8;
             field++)
            ticks[cpu] = strtoull(rest, &rest, 10);
    }
    if (file)
        fclose(file);
}

void qb_contention_begin(struct qb_contention_watch *watch)
{
    struct rusage usage;
    read_stolen_ticks(watch->stolen_ticks);
    watch->throttled = qb_throttled_seconds_under("");
    watch->thread_count = qb_thread_usages(getpid(), watch->threads, QB_MAX_WATCHED_THREADS);
    for (size_t i = 0; i < watch->thread_count; i++)
        watch->waiting[i] = waiting_of(watch->threads[i].id);
    getrusage(RUSAGE_SELF, &usage);
    watch->involuntary_switches = (uint64_t)usage.ru_nivcsw;
    watch->cpu = qb_cpu_seconds();
    watch->wall = qb_wall_seconds();
}

/* Ticks are whole, so n of them prove only n - 1. */
static double stolen_from(int thread, const struct qb_contention_watch *before,
                          const struct qb_contention_watch *after)
{
    cpu_set_t cpus;
    double most = 0;
    if (sched_getaffinity(thread, sizeof cpus, &cpus) != 0)
        return 0;
    for (size_t cpu = 0; cpu < CPU_SETSIZE; cpu++)
        if (CPU_ISSET(cpu, &cpus))
            most = fmax(most,
                        (double)after->stolen_ticks[cpu] - (double)before->stolen_ticks[cpu] - 1);
    return most / (double)sysconf(_SC_CLK_TCK);
}

void qb_contention_end(const struct qb_contention_watch *watch, struct qb_contention *total)
{
    struct qb_contention_watch now;
    qb_contention_begin(&now);
    const uint64_t switches = now.involuntary_switches - watch->involuntary_switches;
    double waiting = NAN, stolen = 0;
    size_t active = 0;
    for (size_t i = 0; i < now.thread_count; i++) {
        size_t was = 0;
        while (was < watch->thread_count && watch->threads[was].id != now.threads[i].id)
            was++;
        const bool is_new = was == watch->thread_count;
        if (!is_new && now.threads[i].cpu_seconds == watch->threads[was].cpu_seconds)
            continue;
        active++;
        waiting = fmax(waiting, now.waiting[i] - (is_new ? 0 : watch->waiting[was]));
        stolen = fmax(stolen, stolen_from(now.threads[i].id, watch, &now));
    }
    /* Threads that came and went show only in the process's CPU time. */
    const double seconds = now.wall - watch->wall;
    const double busy = ceil((now.cpu - watch->cpu) / seconds - tolerated_share);
    const double threads = fmax(fmax((double)active, busy), 1);

    total->seconds += seconds;
    total->waiting += isnan(waiting) ? (double)switches * slice_seconds : waiting;
    total->stolen += stolen;
    /* The kernel sums over the CPUs, and over the cgroup's other processes too. */
    total->throttled += fmin((now.throttled - watch->throttled) / threads, seconds);
    total->involuntary_switches += switches;
    total->active_threads = (size_t)fmax(threads, (double)total->active_threads);
}

bool qb_is_disturbed(const struct qb_contention *contention)
{
    const double lost = contention->waiting + contention->stolen + contention->throttled;
    return lost > waking_seconds + tolerated_share * contention->seconds;
}
