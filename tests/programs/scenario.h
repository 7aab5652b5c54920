/* What the programs that are to be profiled have in common. Each runs as `NAME SCENARIO
 * [ARGUMENT]`, and uses no stdio unless it says so, since that allocates. */
#ifndef QB_TESTS_PROGRAMS_SCENARIO_H
#define QB_TESTS_PROGRAMS_SCENARIO_H

#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#define SITE __attribute__((noinline)) static
#define MIB ((size_t)1 << 20)

struct scenario {
    const char *name;
    void (*run)(void);
};

static inline void *used(void *block)
{
    __asm__ volatile("" : : "r"(block) : "memory");
    return block;
}

static inline void *filled(void *block, size_t bytes)
{
    if (!block || block == MAP_FAILED)
        abort();
    return used(memset(block, 1, bytes));
}

/* For `--until loaded`. */
static inline void stay_loaded(void)
{
    if (write(STDOUT_FILENO, "loaded\n", 7) > 0)
        pause();
}

/* The list ends with an empty entry. Returns the exit status. */
static inline int run_scenario(const struct scenario *scenarios, const char *name)
{
    while (name && scenarios->name && strcmp(scenarios->name, name) != 0)
        scenarios++;
    if (!name || !scenarios->name)
        return 3;
    scenarios->run();
    return 0;
}

#endif
