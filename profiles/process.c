#include "profiles/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

#include "profiles/system.h"

static double seconds_of(clockid_t clock)
{
    struct timespec time = {0};
    clock_gettime(clock, &time);
    return (double)time.tv_sec + (double)time.tv_nsec * 1e-9;
}

double qb_wall_seconds(void)
{
    return seconds_of(CLOCK_MONOTONIC);
}

double qb_cpu_seconds(void)
{
    return seconds_of(CLOCK_PROCESS_CPUTIME_ID);
}

static bool add_status_bytes(const char *key, uint64_t *bytes)
{
    uint64_t kib = 0;
    bool found = qb_read_keyed_number("/proc/self/status", key, &kib);
    *bytes += kib * 1024;
    return found;
}

bool qb_rss_read(struct qb_rss *rss)
{
    *rss = (struct qb_rss){0};
    return add_status_bytes("RssAnon:", &rss->anonymous) &&
           add_status_bytes("RssFile:", &rss->file) && add_status_bytes("RssShmem:", &rss->file) &&
           add_status_bytes("VmHWM:", &rss->peak);
}

bool qb_rss_reset_peak(void)
{
    int file = open("/proc/self/clear_refs", O_WRONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    bool reset = write(file, "5", 1) == 1;
    close(file);
    return reset;
}

/* The clock that pthread_getcpuclockid() would give, for a thread known only by its id. */
static clockid_t thread_clock(int id)
{
    return (clockid_t)(~(unsigned)id << 3 | 6);
}

/* Fields count from 1, as in proc(5). The second is a name in brackets, which may hold anything. */
static uint64_t stat_field(const char *line, int field)
{
    const char *at = strrchr(line, ')');
    for (int i = 2; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

static bool read_thread_usage(int id, struct qb_thread_usage *usage)
{
    enum { MINOR_FAULTS = 10, MAJOR_FAULTS = 12 };
    char path[64], line[512];
    snprintf(path, sizeof path, "/proc/self/task/%d/stat", id);
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    line[fread(line, 1, sizeof line - 1, file)] = '\0';
    fclose(file);
    *usage =
        (struct qb_thread_usage){id, seconds_of(thread_clock(id)), stat_field(line, MINOR_FAULTS),
                                 stat_field(line, MAJOR_FAULTS)};
    return true;
}

size_t qb_thread_usages(struct qb_thread_usage *usages, size_t capacity)
{
    DIR *tasks = opendir("/proc/self/task");
    if (!tasks)
        return 0;
    size_t count = 0;
    for (const struct dirent *task; count < capacity && (task = readdir(tasks));) {
        int id = (int)strtol(task->d_name, NULL, 10);
        count += id > 0 && read_thread_usage(id, &usages[count]);
    }
    closedir(tasks);
    return count;
}
