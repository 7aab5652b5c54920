#include "bench/backends/accelerator/pages.h"

#include <errno.h>
#include <linux/mempolicy.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/mman.h>
#include <sys/syscall.h>
#include <unistd.h>

#include "bench/backends/accelerator/imports.h"
#include "kernels/memory.h"

size_t pages_round_up(size_t bytes)
{
    return qb_round_up(bytes, (size_t)sysconf(_SC_PAGESIZE));
}

static void *map(size_t bytes, int flags)
{
    void *memory =
        mmap(NULL, bytes, PROT_READ | PROT_WRITE, MAP_PRIVATE | MAP_ANONYMOUS | flags, -1, 0);
    return memory == MAP_FAILED ? NULL : memory;
}

void *pages_reserve(size_t bytes)
{
    return map(bytes, MAP_NORESERVE);
}

/* One thread repacks everything, and would fill its own node first. A policy that the user has set,
 * as with numactl, stands. */
static void interleave(void *memory, size_t bytes)
{
    enum { MOST_NODES = 1024 };
    bool (*is_numa)(void);
    *(void **)&is_numa = cpu_function("ggml_backend_cpu_is_numa");
    unsigned long nodes[MOST_NODES / 64];
    int policy;
    if (is_numa && is_numa() && syscall(SYS_get_mempolicy, &policy, NULL, 0UL, NULL, 0UL) == 0 &&
        policy == MPOL_DEFAULT &&
        syscall(SYS_get_mempolicy, NULL, nodes, (long)MOST_NODES, NULL,
                (long)MPOL_F_MEMS_ALLOWED) == 0)
        syscall(SYS_mbind, memory, bytes, (long)MPOL_INTERLEAVE, nodes, (long)MOST_NODES, 0UL);
}

void *pages_reserve_room(size_t bytes)
{
    void *memory = map(bytes, 0);
    if (memory) {
        madvise(memory, bytes, MADV_HUGEPAGE);
        interleave(memory, bytes);
    }
    return memory;
}

void pages_free(void *memory, size_t bytes)
{
    if (memory)
        munmap(memory, bytes);
}

size_t pages_locked_bytes(void)
{
    FILE *status = fopen("/proc/self/status", "re");
    if (!status)
        return 0;
    size_t kib = 0;
    for (char line[256]; fgets(line, sizeof line, status);)
        if (strncmp(line, "VmLck:", strlen("VmLck:")) == 0)
            kib = strtoull(line + strlen("VmLck:"), NULL, 10);
    fclose(status);
    return kib << 10;
}

/* The system refuses this only for locked pages, and does nothing to others. */
bool pages_are_locked(const void *memory, size_t bytes)
{
    const size_t before = (uintptr_t)memory % pages_round_up(1);
    return msync((char *)memory - before, before + bytes, MS_ASYNC | MS_INVALIDATE) != 0 &&
           errno == EBUSY;
}

/* It fails where llama.cpp's own locking has, which tells the user how to raise the limit. */
void pages_lock(void *memory, size_t bytes)
{
    mlock2(memory, bytes, MLOCK_ONFAULT);
}

/* The whole pages inside a range. */
struct interior {
    char *first;
    size_t bytes;
};

static struct interior interior_of(const void *memory, size_t bytes)
{
    const size_t page = pages_round_up(1), skipped = -(uintptr_t)memory % page;
    return (struct interior){(char *)memory + skipped,
                             (bytes - qb_min(bytes, skipped)) / page * page};
}

void pages_discard(const void *memory, size_t bytes)
{
    const struct interior pages = interior_of(memory, bytes);
    madvise(pages.first, pages.bytes, MADV_DONTNEED);
}

/* A line of the file starts as in "7f10-7f48 r--s". */
static bool is_shared_and_read_only(uintptr_t start, uintptr_t end)
{
    FILE *maps = fopen("/proc/self/maps", "re");
    if (!maps)
        return false;
    bool found = false;
    char *line = NULL, *rest;
    for (size_t room = 0; !found && getline(&line, &room, maps) > 0;)
        found = strtoull(line, &rest, 16) <= start && strtoull(rest + 1, &rest, 16) >= end &&
                strncmp(rest, " r--s", strlen(" r--s")) == 0;
    free(line);
    fclose(maps);
    return found;
}

void pages_unmap_file(const void *memory, size_t bytes)
{
    const struct interior pages = interior_of(memory, bytes);
    if (pages.bytes &&
        is_shared_and_read_only((uintptr_t)pages.first, (uintptr_t)pages.first + pages.bytes)) {
        munlock(pages.first, pages.bytes);
        madvise(pages.first, pages.bytes, MADV_DONTNEED);
    }
}
