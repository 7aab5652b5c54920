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
static struct qb_books *books;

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

void qb_heap_apply_preload(char *entry)
{
    putenv(entry);
    /* Or else TBB, and so OpenVINO, opens a library with RTLD_DEEPBIND, which gives blocks of the
     * preloaded malloc() to the C library's free(). */
    setenv("TBB_ENABLE_SANITIZERS", "1", false);
}

bool qb_heap_is_possible(void)
{
    return mallctl != NULL;
}

bool qb_heap_start(struct qb_error *error)
{
    if (!qb_heap_is_possible())
        return qb_fail(error, "this build has no jemalloc, as under a sanitizer");
    profiler = dlsym(RTLD_DEFAULT, "qb_profiler");
    if (!profiler)
        return qb_fail(error, "the profiler was not loaded into the process");
    books = profiler->start();
    if (!books)
        return qb_fail(error, "the profiler has no memory, or is profiling this whole program");

    uint64_t before = books->totals.allocations;
    void *(*volatile opaque_malloc)(size_t) = malloc; /* which may then change the books */
    free(opaque_malloc(1));
    if (books->totals.allocations > before)
        return profiler->start() != NULL;
    qb_heap_stop();
    return qb_fail(error, "malloc() bypasses the profiler, as under valgrind");
}

void qb_heap_label(size_t label)
{
    if (profiler)
        profiler->label(label);
}

bool qb_heap_read(struct qb_heap_profile *profile, struct qb_error *error)
{
    if (!books || books->state == QB_BOOKS_CLOSED)
        return qb_fail(error, "no heap profile is running");
    profiler->audit();
    qb_books_lock(books);
    qb_books_sweep(books);
    bool complete = qb_books_read(books, profile, error);
    qb_books_unlock(books);
    return complete;
}

static void change_state(enum qb_books_state state)
{
    if (!books)
        return;
    qb_books_lock(books);
    if (books->state != QB_BOOKS_CLOSED)
        books->state = state;
    qb_books_unlock(books);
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
    if (books)
        qb_find_sites(books, sites);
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
    for (size_t i = 0; i < profile->thread_count; i++) {
        const struct qb_heap_thread *thread = &profile->threads[i];
        if (thread->jemalloc.allocated != thread->size_class.allocated)
            return qb_fail(error,
                           "the profile and jemalloc disagree: thread %zu allocated %ju bytes by "
                           "one and %ju by the other, so something calls jemalloc directly",
                           i, (uintmax_t)thread->size_class.allocated,
                           (uintmax_t)thread->jemalloc.allocated);
    }
    return !profile->disagreement ||
           qb_fail(error,
                   "the profile and jemalloc disagree by %.1f MiB of live heap, so something calls "
                   "jemalloc directly",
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
    return anonymous <= explained + explained / 50 ||
           qb_fail(error,
                   "the heap and RSS disagree: %.1f MiB of anonymous memory was resident, but the "
                   "heap peaked at %.1f MiB. The rest came from static arrays, raw system calls, "
                   "mprotect(), written copies of pages, or a process without the profiler",
                   mebibytes(anonymous), mebibytes(profile->requested.peak));
}

bool qb_heap_check(const struct qb_heap_profile *profile, const struct qb_rss *rss,
                   struct qb_error *error)
{
    return agrees_with_jemalloc(profile, error) && (!rss || explains_rss(profile, rss, error));
}
