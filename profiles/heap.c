/* Connects jemalloc's hooks to the ledger. */
#include "profiles/heap.h"

#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <stdlib.h>

#include "profiles/ledger.h"

/* A build with a sanitizer has no jemalloc. */
#pragma weak mallctl

/* The hooks are in none of jemalloc's public headers. Each gets the arguments of the call. */
enum call { CALL_POSIX_MEMALIGN = 1, CALL_ALIGNED_ALLOC, CALL_CALLOC, CALL_MEMALIGN };

struct hooks {
    void (*allocated)(void *extra, int call, void *block, uintptr_t result, uintptr_t *arguments);
    void (*freed)(void *extra, int call, void *block, uintptr_t *arguments);
    void (*resized)(void *extra, int call, void *block, size_t old_size_class, size_t size_class,
                    uintptr_t result, uintptr_t *arguments);
    void *extra;
};

static void *installed;

static size_t requested_bytes(int call, const uintptr_t *arguments, size_t size_class)
{
    switch (call) {
    case CALL_POSIX_MEMALIGN:
        return arguments[2];
    case CALL_ALIGNED_ALLOC:
    case CALL_MEMALIGN:
        return arguments[1];
    case CALL_CALLOC:
        return arguments[0] * arguments[1];
    default:
        /* The other calls' numbers vary with jemalloc's version. They take the size first, or, like
         * realloc(), after a pointer. */
        return arguments[0] && arguments[0] <= size_class ? arguments[0] : arguments[1];
    }
}

static void on_allocated(void *extra, int call, void *block, uintptr_t result, uintptr_t *arguments)
{
    (void)extra, (void)result;
    if (!block)
        return;
    size_t size_class = malloc_usable_size(block);
    qb_ledger_allocate(block, requested_bytes(call, arguments, size_class), size_class);
}

static void on_freed(void *extra, int call, void *block, uintptr_t *arguments)
{
    (void)extra, (void)call, (void)arguments;
    if (block)
        qb_ledger_free(block);
}

static void on_resized(void *extra, int call, void *block, size_t old_size_class, size_t size_class,
                       uintptr_t result, uintptr_t *arguments)
{
    (void)extra, (void)call, (void)old_size_class, (void)result;
    qb_ledger_resize(block, arguments[1] < size_class ? arguments[1] : size_class, size_class);
}

/* mallctl() also succeeds where another allocator has taken malloc() over. */
static bool hooks_see_malloc(void)
{
    enum { PROBE_BYTES = 1000 };
    struct qb_heap_profile profile;
    struct qb_error ignored;
    qb_ledger_open();
    void *volatile probe = malloc(PROBE_BYTES);
    free(probe);
    return qb_heap_read(&profile, &ignored) && profile.requested.allocated >= PROBE_BYTES;
}

bool qb_heap_start(struct qb_error *error)
{
    if (installed) {
        qb_ledger_open();
        return true;
    }
    if (!mallctl)
        return qb_fail(error, "this build has no jemalloc, as under a sanitizer");
    struct hooks hooks = {on_allocated, on_freed, on_resized, NULL};
    size_t size = sizeof installed;
    if (mallctl("experimental.hooks.install", &installed, &size, &hooks, sizeof hooks) != 0)
        return qb_fail(error, "this jemalloc has no allocation hooks");
    qb_mappings_watch((uintptr_t)mallctl);
    if (!hooks_see_malloc()) {
        qb_heap_stop();
        return qb_fail(error, "malloc() bypasses jemalloc, as under valgrind or LD_PRELOAD");
    }
    qb_ledger_open();
    return true;
}

void qb_heap_stop(void)
{
    qb_ledger_close();
    if (installed)
        mallctl("experimental.hooks.remove", NULL, NULL, &installed, sizeof installed);
    installed = NULL;
}

void qb_heap_purge(void)
{
    if (!mallctl)
        return;
    char purge[32];
    snprintf(purge, sizeof purge, "arena.%d.purge", MALLCTL_ARENAS_ALL);
    mallctl("thread.tcache.flush", NULL, NULL, NULL, 0);
    mallctl(purge, NULL, NULL, NULL, 0);
}
