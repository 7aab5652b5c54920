/* The limits that the machine and its cgroups set for this process. */
#ifndef QB_PROFILES_SYSTEM_H
#define QB_PROFILES_SYSTEM_H

#include <stdbool.h>
#include <stdint.h>

/* Bytes that can still be filled without swapping or being killed: the least of what the kernel
 * calls available and of what each enclosing cgroup, `ulimit -v` and `ulimit -d` leave. */
uint64_t qb_available_memory(void);
/* What those two leave alone. They count memory as it is reserved, touched or not. */
uint64_t qb_ulimits_leave(void);

/* The first without them, and the CPUs' worth of time that the cgroups allow (0 for no limit), as
 * the files under `root` state them: "" for this machine's /proc and /sys. */
uint64_t qb_available_memory_under(const char *root);
double qb_cpu_quota_under(const char *root);
/* For how long such quotas have held this process's cgroups back, summed over the CPUs. */
double qb_throttled_seconds_under(const char *root);

/* Writes the kernel's setting for transparent huge pages: "always", "madvise" or "never". */
enum { QB_HUGE_PAGE_MODE_SIZE = 16 };
void qb_huge_page_mode_under(const char *root, char mode[QB_HUGE_PAGE_MODE_SIZE]);

#endif
