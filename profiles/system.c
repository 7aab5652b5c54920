#include "profiles/system.h"

#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/resource.h>

enum { KIB = 1024 };

/* Copies what follows `key` on the first line that starts with it. */
static bool read_keyed_text(const char *path, const char *key, char *text, size_t size)
{
    FILE *file = fopen(path, "re");
    if (!file)
        return false;
    char line[256];
    bool found = false;
    while (!found && fgets(line, sizeof line, file))
        found = strncmp(line, key, strlen(key)) == 0;
    fclose(file);
    if (found)
        snprintf(text, size, "%s", line + strlen(key));
    return found;
}

/* Reads the number after `key` at the start of a line, as in /proc/meminfo; "" takes the first. */
static bool read_keyed_number(const char *path, const char *key, uint64_t *value)
{
    char text[256], *end;
    if (!read_keyed_text(path, key, text, sizeof text))
        return false;
    long long number = strtoll(text, &end, 10);
    if (end == text || number < 0) /* "max" and -1 both stand for no limit */
        return false;
    *value = (uint64_t)number;
    return true;
}

/* The file reads "always [madvise] never". A kernel without them has no such file. */
void qb_huge_page_mode_under(const char *root, char mode[QB_HUGE_PAGE_MODE_SIZE])
{
    char path[PATH_MAX], line[256];
    snprintf(path, sizeof path, "%s/sys/kernel/mm/transparent_hugepage/enabled", root);
    const char *chosen = read_keyed_text(path, "", line, sizeof line) ? strchr(line, '[') : NULL;
    chosen = chosen ? chosen + 1 : "never";
    snprintf(mode, QB_HUGE_PAGE_MODE_SIZE, "%.*s", (int)strcspn(chosen, "]"), chosen);
}

/* A cgroup's directory. Limits are inherited, so it is walked up to its hierarchy's mount point. */
struct cgroup {
    char path[PATH_MAX];
    size_t mount_length;
    bool unified; /* version 2 */
};

static bool lists_controller(char *controllers, const char *wanted)
{
    while (controllers)
        if (strcmp(strsep(&controllers, ","), wanted) == 0)
            return true;
    return false;
}

/* On a machine with both versions, the controller is in version 1 if that lists it. */
static bool find_cgroup(const char *root, const char *controller, struct cgroup *group)
{
    char line[PATH_MAX / 2];
    snprintf(line, sizeof line, "%s/proc/self/cgroup", root);
    FILE *file = fopen(line, "re");
    if (!file)
        return false;
    bool found = false;
    while ((!found || group->unified) && fgets(line, sizeof line, file)) {
        char *rest = line;
        strsep(&rest, ":");
        char *controllers = strsep(&rest, ":");
        if (!rest)
            continue;
        bool unified = !*controllers;
        if (!unified && !lists_controller(controllers, controller))
            continue;
        found = true;
        group->unified = unified;
        snprintf(group->path, PATH_MAX, "%s/sys/fs/cgroup/%s", root, unified ? "." : controller);
        group->mount_length = strlen(group->path);
        snprintf(group->path + group->mount_length, PATH_MAX - group->mount_length, "%s",
                 strsep(&rest, "\n"));
    }
    fclose(file);
    return found;
}

static bool move_to_parent(struct cgroup *group)
{
    char *slash = strrchr(group->path + group->mount_length, '/');
    if (slash)
        *slash = '\0';
    return slash != NULL;
}

static uint64_t cgroup_number(const struct cgroup *group, const char *name, const char *key,
                              uint64_t otherwise)
{
    char path[2 * PATH_MAX];
    snprintf(path, sizeof path, "%s/%s", group->path, name);
    read_keyed_number(path, key, &otherwise);
    return otherwise;
}

static uint64_t least(uint64_t a, uint64_t b)
{
    return a < b ? a : b;
}

static uint64_t remaining(uint64_t limit, uint64_t used)
{
    return limit - least(limit, used);
}

/* The page cache counts as used, but gives way. Beyond `memory.high` nothing is killed, but the
 * cgroup is slowed to a crawl. */
static uint64_t cgroup_memory_left(const struct cgroup *group)
{
    static const struct names {
        const char *limit, *used, *active_cache, *inactive_cache;
    } versions[] = {
        {"memory.limit_in_bytes", "memory.usage_in_bytes", "total_active_file ",
         "total_inactive_file "},
        {"memory.max", "memory.current", "active_file ", "inactive_file "},
    };
    const struct names *names = &versions[group->unified];
    uint64_t cache = cgroup_number(group, "memory.stat", names->active_cache, 0) +
                     cgroup_number(group, "memory.stat", names->inactive_cache, 0);
    uint64_t limit = least(cgroup_number(group, names->limit, "", UINT64_MAX),
                           cgroup_number(group, "memory.high", "", UINT64_MAX));
    return remaining(limit, remaining(cgroup_number(group, names->used, "", 0), cache));
}

uint64_t qb_available_memory_under(const char *root)
{
    char path[PATH_MAX];
    snprintf(path, sizeof path, "%s/proc/meminfo", root);
    uint64_t kib, bytes = read_keyed_number(path, "MemAvailable:", &kib) ? kib * KIB : UINT64_MAX;
    struct cgroup group;
    for (bool more = find_cgroup(root, "memory", &group); more; more = move_to_parent(&group))
        bytes = least(bytes, cgroup_memory_left(&group));
    return bytes;
}

static uint64_t left_by_rlimit(__typeof__(RLIMIT_AS) resource, const char *key_of_use)
{
    struct rlimit limit;
    uint64_t kib;
    return getrlimit(resource, &limit) == 0 && limit.rlim_cur != RLIM_INFINITY &&
                   read_keyed_number("/proc/self/status", key_of_use, &kib)
               ? remaining(limit.rlim_cur, kib * KIB)
               : UINT64_MAX;
}

uint64_t qb_ulimits_leave(void)
{
    return least(left_by_rlimit(RLIMIT_AS, "VmSize:"), left_by_rlimit(RLIMIT_DATA, "VmData:"));
}

uint64_t qb_available_memory(void)
{
    return least(qb_available_memory_under(""), qb_ulimits_leave());
}

static double cgroup_quota(const struct cgroup *group)
{
    uint64_t time, period;
    if (group->unified) { /* "150000 100000" */
        char time_text[32];
        time = cgroup_number(group, "cpu.max", "", 0);
        snprintf(time_text, sizeof time_text, "%llu ", (unsigned long long)time);
        period = cgroup_number(group, "cpu.max", time_text, 0);
    } else {
        time = cgroup_number(group, "cpu.cfs_quota_us", "", 0);
        period = cgroup_number(group, "cpu.cfs_period_us", "", 0);
    }
    return period ? (double)time / (double)period : 0;
}

double qb_cpu_quota_under(const char *root)
{
    double tightest = 0;
    struct cgroup group;
    for (bool more = find_cgroup(root, "cpu", &group); more; more = move_to_parent(&group)) {
        double quota = cgroup_quota(&group);
        if (quota > 0 && (tightest == 0 || quota < tightest))
            tightest = quota;
    }
    return tightest;
}

double qb_throttled_seconds_under(const char *root)
{
    double seconds = 0;
    struct cgroup group;
    for (bool more = find_cgroup(root, "cpu", &group); more; more = move_to_parent(&group))
        seconds += group.unified
                       ? 1e-6 * (double)cgroup_number(&group, "cpu.stat", "throttled_usec ", 0)
                       : 1e-9 * (double)cgroup_number(&group, "cpu.stat", "throttled_time ", 0);
    return seconds;
}
