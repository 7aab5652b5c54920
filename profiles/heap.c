/* A process's way to the profiler that was preloaded into it. */
#include "profiles/heap.h"

#include <dlfcn.h>
#include <errno.h>
#include <fcntl.h>
#include <jemalloc/jemalloc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
#include <sys/prctl.h>
#include <unistd.h>

#include "kernels/memory.h"
#include "profiles/books.h"
#include "profiles/sites.h"
#include "profiles/system.h"

/* A build with a sanitizer has no jemalloc. */
#pragma weak mallctl

static const struct qb_profiler *profiler;
static struct qb_books books;

char *qb_heap_preload(const char *library, struct qb_error *error)
{
    int file = open(library, O_RDONLY | O_CLOEXEC);
    if (file < 0) {
        qb_error_set(error, "cannot open the profiler, %s: %s", library, strerror(errno));
        return NULL;
    }
    /* The list has no way to quote its separators, so such a path is reached by its descriptor. */
    char alias[64];
    snprintf(alias, sizeof alias, "/proc/%d/fd/%d", getpid(), file);
    if (strpbrk(library, " :$"))
        library = alias;
    else
        close(file);

    const char *others = getenv("LD_PRELOAD");
    char *entry;
    if (asprintf(&entry, "LD_PRELOAD=%s%s%s", library, others ? ":" : "", others ? others : "") >=
        0)
        return entry;
    qb_error_set(error, "out of memory");
    return NULL;
}

bool qb_heap_is_possible(void)
{
    return mallctl != NULL;
}

static bool open_books(void)
{
    qb_books_unmap(&books);
    int file = qb_books_create(&books);
    bool has_joined = file >= 0 && profiler->join(file);
    close(file);
    if (!has_joined)
        qb_books_unmap(&books);
    return has_joined;
}

bool qb_heap_start(struct qb_error *error)
{
    profiler = dlsym(RTLD_DEFAULT, "qb_profiler");
    if (!profiler && !qb_heap_is_possible())
        return qb_fail(error, "this build has no profiler, as under a sanitizer");
    if (!profiler)
        return qb_fail(error, "the profiler was not loaded into the process");
    if (!open_books())
        return qb_fail(error, "the profiler has no memory, or is profiling this whole program");

    void *(*volatile opaque_malloc)(size_t) = malloc; /* which may then change the books */
    free(opaque_malloc(1));
    if (books.front->totals.allocations > 0)
        return open_books() || qb_fail(error, "the profiler has no memory");
    qb_heap_stop();
    return qb_fail(error, "malloc() bypasses the profiler, as under valgrind");
}

void qb_heap_label(size_t label)
{
    if (profiler)
        profiler->label(label);
}

static uint64_t statistic(const char *name)
{
    size_t value = 0, size = sizeof value;
    if (mallctl)
        mallctl(name, &value, &size, NULL, 0);
    return value;
}

static bool is_running(void)
{
    return books.front && books.front->state != QB_BOOKS_CLOSED;
}

bool qb_heap_read(struct qb_heap_profile *profile, struct qb_error *error)
{
    if (!is_running())
        return qb_fail(error, "no heap profile is running");
    profiler->settle();
    bool complete = qb_books_read(&books, profile, error);
    uint64_t epoch = 1;
    profile->has_jemalloc = mallctl && mallctl("epoch", NULL, NULL, &epoch, sizeof epoch) == 0;
    profile->jemalloc = (struct qb_jemalloc_stats){
        statistic("stats.allocated"), statistic("stats.active"), statistic("stats.resident"),
        statistic("stats.mapped"), statistic("stats.retained")};
    return complete;
}

static void change_state(enum qb_books_state state)
{
    if (is_running())
        books.front->state = state;
}

void qb_heap_follow_only_frees(void)
{
    change_state(QB_BOOKS_ONLY_FREES);
}

void qb_heap_stop(void)
{
    change_state(QB_BOOKS_CLOSED);
}

void qb_heap_find_sites(struct qb_call_sites *sites)
{
    sites->count = 0;
    if (books.front)
        qb_find_sites(&books, sites);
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

bool qb_huge_pages_are_imposed(void)
{
    const char *jemalloc = "";
    char kernel[QB_HUGE_PAGE_MODE_SIZE];
    size_t size = sizeof(void *);
    if (mallctl)
        mallctl("opt.thp", (void *)&jemalloc, &size, NULL, 0);
    qb_huge_page_mode_under("", kernel);
    return strcmp(jemalloc, "always") == 0 || strcmp(kernel, "always") == 0;
}

void qb_decline_imposed_huge_pages(void)
{
    if (qb_huge_pages_are_imposed())
        prctl(PR_SET_THP_DISABLE, 1, 0, 0, 0);
}

/* ---- Checking a profile ---- */

static double mebibytes(uint64_t bytes)
{
    return (double)bytes / (1 << 20);
}

static bool agrees_with_jemalloc(const struct qb_heap_profile *profile, struct qb_error *error)
{
    return !profile->disagreement ||
           qb_fail(error,
                   "the profile and jemalloc disagree by %.1f MiB, so something calls jemalloc "
                   "past the profiler",
                   mebibytes(profile->disagreement));
}

/* The kernel keeps a peak only for all of RSS. What files cannot have held of it was anonymous,
 * even if no reading caught it. */
static bool explains_rss(const struct qb_heap_profile *profile, const struct qb_rss *rss,
                         struct qb_error *error)
{
    uint64_t files = profile->most_files, anonymous = rss->anonymous;
    qb_raise_to(&files, qb_excess(rss->file, rss->shared));
    qb_raise_to(&anonymous, qb_excess(rss->peak, files));

    /* One touched byte can cost a huge page, in each thread's stack and at the ends of its heap. */
    uint64_t rounding = (4 + 2 * profile->thread_count) * QB_HUGE_PAGE;
    uint64_t explained = profile->most_anonymous + (rss->huge < rounding ? rss->huge : rounding);
    const char *cause = profile->has_own_malloc ? "The program has a malloc() of its own, as when "
                                                  "a sanitizer or an allocator is linked in"
                                                : "The rest came from static arrays, stacks, raw "
                                                  "system calls, or a process without the profiler";
    return anonymous <= explained + explained / 50 ||
           qb_fail(error,
                   "the heap and RSS disagree: %.1f MiB of anonymous memory was resident, but the "
                   "heap peaked at %.1f MiB. %s",
                   mebibytes(anonymous), mebibytes(profile->requested.peak), cause);
}

bool qb_heap_check(const struct qb_heap_profile *profile, const struct qb_rss *rss,
                   struct qb_error *error)
{
    return agrees_with_jemalloc(profile, error) && (!rss || explains_rss(profile, rss, error));
}
