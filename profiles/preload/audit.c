/* What a profile is checked against: jemalloc's counters for each thread, if the process runs on
 * jemalloc; and, whatever the allocator, how much anonymous memory the process can account for. */
#include "kernels/memory.h"
#include "profiles/preload/preload.h"
#include "profiles/preload/table.h"

enum {
    /* Anonymous memory that is neither heap nor counted: stacks, the unwinder's caches, and small
     * static arrays. A whole program also has the dynamic linker's tables. */
    THREAD_BYTES = 512 << 10,
    PROCESS_BYTES = 512 << 10,
    PROGRAM_BYTES = 2 << 20,
    UNWINDER_BYTES = 256 << 10, /* libunwind fills a cache for each thread that allocates */
};

static bool is_program;
static uint64_t threads, most_threads;

/* ---- jemalloc ---- */

static _Thread_local struct {
    const volatile uint64_t *allocated, *freed; /* NULL until they are found */
    struct qb_heap_turnover seen;
} counters;

/* Only a call that takes memory may ask: the C library calls free() in a thread's very last moment,
 * when jemalloc must not set up state for it again. */
static void find_counters(void)
{
    size_t size = sizeof counters.allocated;
    if (qb_next()->mallctl("thread.deallocatedp", (void *)&counters.freed, &size, NULL, 0) == 0)
        qb_next()->mallctl("thread.allocatedp", (void *)&counters.allocated, &size, NULL, 0);
}

uint64_t qb_audit_unseen(void)
{
    return counters.allocated ? *counters.allocated - counters.seen.allocated : 0;
}

void qb_audit_before(uint64_t unseen)
{
    if (!counters.allocated && qb_thread.stack && qb_next()->mallctl)
        find_counters();
    if (!counters.allocated)
        return;
    counters.seen = (struct qb_heap_turnover){*counters.allocated, *counters.freed};
    if (unseen) {
        qb_thread.entry->jemalloc.allocated += unseen;
        qb_add(&qb_books.front->totals.disagreement, unseen);
    }
}

static void read_counters(void)
{
    if (!counters.allocated)
        return;
    struct qb_heap_turnover now = {*counters.allocated, *counters.freed};
    qb_thread.entry->jemalloc.allocated += now.allocated - counters.seen.allocated;
    qb_thread.entry->jemalloc.freed += now.freed - counters.seen.freed;
    counters.seen = now;
}

/* ---- The allocator's territory ---- */

/* An allocator keeps pages that were freed, but none outside the addresses that it has handed out.
 * Those are noted in plots, 64 of them to a word. */
enum { PLOT_BYTES = 64 << 10, LARGE_BYTES = 4 << 20 };
static struct qb_table territory;
static uint64_t plots;

static void mark_plots(uint64_t first, uint64_t end, bool is_covered)
{
    for (uint64_t count; first < end; first += count) {
        count = qb_min(end - first, 64 - first % 64);
        const uint64_t bits = UINT64_MAX >> (64 - count) << first % 64;
        uint64_t *word = &qb_table_add(&territory, 1 + first / 64)->value;
        const uint64_t changed = bits & (is_covered ? ~*word : *word);
        *word ^= changed;
        if (changed)
            plots += (uint64_t)(__builtin_popcountll(changed) * (is_covered ? 1 : -1));
    }
}

void qb_audit_cover(uintptr_t start, size_t bytes)
{
    mark_plots(start / PLOT_BYTES, qb_divide_up(start + bytes, PLOT_BYTES), true);
}

/* Most allocators give a large block back to the kernel at once. */
void qb_audit_uncover(uintptr_t start, size_t bytes)
{
    const uint64_t first = qb_divide_up(start, PLOT_BYTES), end = (start + bytes) / PLOT_BYTES;
    if (bytes >= LARGE_BYTES && qb_count_resident(first * PLOT_BYTES, end * PLOT_BYTES) == 0)
        mark_plots(first, end, false);
}

/* The C library has the kernel move a large block. Others copy it, and hold both for a moment. */
void qb_audit_move(uintptr_t start, size_t bytes)
{
    if (qb_next()->is_c_library)
        return;
    qb_audit_cover(start, bytes);
    qb_audit_after();
}

/* ---- The process ---- */

/* The C library keeps the stacks of threads that have ended. */
void qb_audit_count_thread(int change)
{
    threads += (uint64_t)change;
    qb_raise_to(&most_threads, threads);
}

/* A forked child accounts for all that it inherits once more, since it may write copies of it. */
void qb_audit_after(void)
{
    read_counters();
    struct qb_seat *seat = qb_own_seat();
    seat->own_bytes = qb_ledger_bytes() + qb_stacks_bytes() + qb_ranges_bytes() +
                      qb_excess(threads, 1) * UNWINDER_BYTES;
    qb_raise_to(&qb_books.front->totals.own_bytes, seat->own_bytes);
    const uint64_t heap = plots * PLOT_BYTES, metadata = heap / 16;
    const uint64_t copies = qb_pages(qb_ledger_shared_page_count()).requested;
    qb_books_explain(&qb_books, seat,
                     heap + metadata + most_threads * THREAD_BYTES + copies +
                         (is_program ? PROGRAM_BYTES + qb_library_data_bytes() : PROCESS_BYTES));
}

void qb_audit_begin(bool is_forked, bool is_whole_program)
{
    is_program = is_whole_program;
    threads = 0;
    if (qb_next()->is_overruled)
        qb_books.front->totals.has_own_malloc = true;
    if (is_forked)
        return;
    plots = most_threads = 0;
    qb_table_clear(&territory);
}
