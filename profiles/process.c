#include "profiles/process.h"

#include <dirent.h>
#include <fcntl.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <time.h>
#include <unistd.h>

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

double qb_thread_cpu_seconds(void)
{
    return seconds_of(CLOCK_THREAD_CPUTIME_ID);
}

double qb_cpu_seconds(void)
{
    return seconds_of(CLOCK_PROCESS_CPUTIME_ID);
}

bool qb_read_proc(const char *directory, const char *name, char *text, size_t size)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", directory, name);
    int file = open(path, O_RDONLY | O_CLOEXEC);
    if (file < 0)
        return false;
    ssize_t got = read(file, text, size - 1);
    close(file);
    text[got > 0 ? got : 0] = '\0';
    return got > 0;
}

/* The figure of a line such as "Rss:  1736 kB", or `absent`. */
static uint64_t bytes_after(const char *text, const char *key, uint64_t absent)
{
    const char *line = strstr(text, key);
    return line ? 1024 * strtoull(line + strlen(key), NULL, 10) : absent;
}

bool qb_rss_glance(const char *directory, struct qb_rss *rss)
{
    char status[16384]; /* a long list of groups comes before the figures */
    *rss = (struct qb_rss){0};
    if (!qb_read_proc(directory, "status", status, sizeof status))
        return false;
    rss->peak = bytes_after(status, "\nVmHWM:", 0);
    rss->shared = bytes_after(status, "\nRssShmem:", 0);
    rss->anonymous = rss->anonymous_share = bytes_after(status, "\nRssAnon:", 0);
    rss->file = rss->file_share = bytes_after(status, "\nRssFile:", 0) + rss->shared;
    return rss->peak > 0;
}

/* `smaps_rollup` counts the pages themselves. Only the peak has no such source. */
bool qb_rss_read(const char *directory, struct qb_rss *rss)
{
    char pages[4096];
    if (!qb_rss_glance(directory, rss) ||
        !qb_read_proc(directory, "smaps_rollup", pages, sizeof pages))
        return false;
    uint64_t resident = bytes_after(pages, "\nRss:", 0);
    qb_raise_to(&rss->peak, resident);
    rss->anonymous = bytes_after(pages, "\nAnonymous:", 0);
    rss->file = resident - rss->anonymous;
    rss->huge = bytes_after(pages, "\nAnonHugePages:", 0);
    rss->anonymous_share = bytes_after(pages, "\nPss_Anon:", rss->anonymous); /* since Linux 5.3 */
    rss->file_share =
        bytes_after(pages, "\nPss_File:", rss->file) + bytes_after(pages, "\nPss_Shmem:", 0);
    return resident > 0;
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

/* From the clock that pthread_getcpuclockid() would give. */
double qb_cpu_seconds_of_thread(int id)
{
    return seconds_of((clockid_t)(~(unsigned)id << 3 | 6));
}

/* The second field is a name in brackets, which may hold anything. */
uint64_t qb_stat_field(const char *line, int field)
{
    const char *at = strrchr(line, ')');
    for (int i = 2; at && i < field; i++)
        at = strchr(at + 1, ' ');
    return at ? strtoull(at, NULL, 10) : 0;
}

static bool read_thread_usage(int process, int id, struct qb_thread_usage *usage)
{
    enum { MINOR_FAULTS = 10, MAJOR_FAULTS = 12, USER_TICKS = 14, SYSTEM_TICKS = 15 };
    char directory[64], line[512];
    snprintf(directory, sizeof directory, "/proc/%d/task/%d", process, id);
    if (!qb_read_proc(directory, "stat", line, sizeof line))
        return false;
    uint64_t ticks = qb_stat_field(line, USER_TICKS) + qb_stat_field(line, SYSTEM_TICKS);
    double seconds = process == getpid() ? qb_cpu_seconds_of_thread(id)
                                         : (double)ticks / (double)sysconf(_SC_CLK_TCK);
    *usage = (struct qb_thread_usage){id, seconds, qb_stat_field(line, MINOR_FAULTS),
                                      qb_stat_field(line, MAJOR_FAULTS)};
    return true;
}

size_t qb_thread_usages(int process, struct qb_thread_usage *usages, size_t capacity)
{
    char directory[64];
    snprintf(directory, sizeof directory, "/proc/%d/task", process);
    DIR *tasks = opendir(directory);
    if (!tasks)
        return 0;
    size_t count = 0;
    for (const struct dirent *task; count < capacity && (task = readdir(tasks));) {
        int id = (int)strtol(task->d_name, NULL, 10);
        count += id > 0 && read_thread_usage(process, id, &usages[count]);
    }
    closedir(tasks);
    return count;
}
