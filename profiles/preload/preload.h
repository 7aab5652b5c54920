/* The profiler that is preloaded into a program. It passes each call on to the function that the
 * program would have had, and enters what that did into the books. It runs inside malloc(), so it
 * never calls that itself, and it leaves `errno` alone.
 *
 *   malloc.c, mappings.c  stand in for the functions that take memory and give it back
 *   linking.c             finds the functions that they hide, and callers that would go past them
 *   ledger.c, ranges.c    know each block and each mapping of this process
 *   falls.c               decides when touched pages are counted
 *   stacks.c              finds out where a call came from
 *   audit.c               gathers what the profile is checked against
 *   session.c             joins the books, and follows threads and fork()
 *   ends.c                stands in for the functions that end a process */
#ifndef QB_PROFILES_PRELOAD_PRELOAD_H
#define QB_PROFILES_PRELOAD_PRELOAD_H

#include <dlfcn.h>
#include <jemalloc/jemalloc.h>
#include <malloc.h>
#include <signal.h>
#include <stdlib.h>
#include <sys/mman.h>
#include <sys/shm.h>
#include <unistd.h>

#include "profiles/books.h"

#define EXPORTED __attribute__((visibility("default")))
#define CALLER __builtin_return_address(0)

/* ---- linking.c ---- */

/* clang-format off */
#define QB_HIDDEN_FUNCTIONS(X)                                                                     \
    X(malloc) X(calloc) X(realloc) X(free) X(aligned_alloc) X(memalign) X(posix_memalign)          \
    X(mmap) X(munmap) X(mremap) X(mprotect) X(madvise) X(mlockall) X(sbrk) X(shmat) X(shmdt)       \
    X(fork) X(execve) X(execvpe) X(kill) X(_exit) X(dlclose)
/* clang-format on */
#define QB_POINTER_TO(name) __typeof__(name) *name; /* NOLINT(bugprone-macro-parentheses) */

/* What the program would call without us. */
const struct qb_functions {
    QB_HIDDEN_FUNCTIONS(QB_POINTER_TO)
    /* The allocator's, or NULL. It is the library that has that malloc(). */
    QB_POINTER_TO(malloc_usable_size)
    QB_POINTER_TO(mallctl)
    bool is_c_library; /* that allocator */
    bool is_overruled; /* the program has a malloc() that comes before ours */
} * qb_next(void);

bool qb_is_in_allocator(const void *address);

/* One of ours for a function that an allocator may have. */
struct qb_stand_in {
    const char *name;
    void *function;
    void *hidden; /* NULL, or the pointer that is set to the allocator's */
};

/* From here on, whoever asks the allocator or the C library for a function of ours gets ours. */
void qb_redirect(const struct qb_stand_in *extras, size_t count);

/* ---- session.c ---- */

/* The process's lock covers its view of the books, and all of its tables. */
extern struct qb_books qb_books;

static inline struct qb_seat *qb_own_seat(void)
{
    return &qb_books.front->seats[qb_books.seat];
}

extern _Thread_local struct qb_thread {
    bool is_inside; /* a stand-in: the allocator and the unwinder may call them too */
    uint32_t stack; /* of the call under way, or 0 if what it takes is not to be entered */
    struct qb_heap_thread *entry;
} qb_thread;

/* Takes the lock and returns true, if the call is to be entered: qb_leave() must then follow.
 * `caller` is the stand-in's return address if the call may take memory, and else NULL. */
bool qb_enter(const void *caller);
void qb_leave(void);
/* Fails if the process is no longer followed. */
bool qb_lock(void);
void qb_unlock(void);

/* ---- malloc.c, ends.c ---- */

void qb_stand_in_for_allocator(void);
/* Counts the pages that this process has touched. */
void qb_settle(void);

/* ---- ledger.c ---- */

/* `block` takes the place of `old`. Either may be NULL. */
void qb_ledger_replace(const void *old, const void *block, size_t requested);
/* Counts one call that takes memory. */
void qb_ledger_count_call(void);

/* Before a fork: makes a share of each block, and of the page that the totals already have. */
void qb_ledger_share_blocks(void);
bool qb_ledger_share_page(uintptr_t page, uint32_t stack);
/* Of the pages of a range that are shares, counts the first `most`, and does `action` to them. To
 * move one adds `distance` to its address. */
enum qb_page_action { QB_COUNT_PAGES, QB_DROP_PAGES, QB_MOVE_PAGES };
uint64_t qb_ledger_shared_pages(const struct qb_range *range, uint64_t most,
                                enum qb_page_action action, uintptr_t distance);

/* `inherits` says that this is a forked child, which holds its parent's shares. */
void qb_ledger_begin(bool inherits);
size_t qb_ledger_bytes(void);
uint64_t qb_ledger_shared_page_count(void);

/* ---- ranges.c ---- */

/* Addresses are of whole pages, and may cover any part of any mappings. */

/* Whether a range can gain no page under this protection. */
static inline bool qb_is_dormant(const struct qb_range *range, int protection)
{
    return range->object ? protection == PROT_NONE : !(protection & PROT_WRITE);
}

/* Enters a new mapping, in the place of whatever was there. */
void qb_ranges_map(struct qb_range range);
/* Comes before each of the following, and before the system call that they follow. */
void qb_ranges_prepare(uintptr_t start, uintptr_t end);
void qb_ranges_unmap(uintptr_t start, uintptr_t end);
void qb_ranges_empty(uintptr_t start, uintptr_t end, bool is_shared);
void qb_ranges_remap(uintptr_t old, size_t old_bytes, uintptr_t start, size_t bytes,
                     bool keeps_old);
/* Needs no preparation. */
void qb_ranges_protect(uintptr_t start, uintptr_t end, int protection);
/* The end of the view of shared memory that starts here, or else `start`. */
uintptr_t qb_ranges_end_of_view(uintptr_t start);

void qb_ranges_pass_on(int heir);
void qb_ranges_begin(bool is_forked);
size_t qb_ranges_bytes(void);

/* ---- falls.c ---- */

/* A smaller fall is let pass, so a peak of blocks and mappings together may be low by this much. */
enum { QB_SMALL_FALL = 16 << 10 };

void qb_before_fall(uint64_t bytes);
void qb_after_rise(uint64_t bytes);
void qb_before_end(void);

void qb_count_own_pages(void);
/* Whether this process may have touched a new page since it last counted them. */
bool qb_has_faulted(void);
void qb_forget_count(void);

/* ---- stacks.c ---- */

struct qb_trace {
    uint64_t hash;
    uint32_t depth;
    void *addresses[QB_STACK_DEPTH];
};

/* Without the lock. */
void qb_trace_stack(struct qb_trace *trace, const void *caller);
/* Returns the stack's place in the books. It may let go of the lock for a moment, and returns 0 if
 * it cannot get that back. */
uint32_t qb_stack_of(const struct qb_trace *trace);

void qb_stacks_begin(bool is_forked);
size_t qb_stacks_bytes(void);
/* The initialized data of the program and its libraries, which is anonymous once it is written. */
uint64_t qb_library_data_bytes(void);

/* ---- audit.c ---- */

/* Without the lock: what jemalloc has given this thread since its last call that was entered. */
uint64_t qb_audit_unseen(void);
/* Around each call that is entered. */
void qb_audit_before(uint64_t unseen);
void qb_audit_after(void);
/* The allocator has handed out these addresses, or got them back. */
void qb_audit_cover(uintptr_t start, size_t bytes);
void qb_audit_uncover(uintptr_t start, size_t bytes);
/* realloc() has moved a block to here, and its old addresses are still covered. */
void qb_audit_move(uintptr_t start, size_t bytes);
void qb_audit_count_thread(int change);
void qb_audit_begin(bool is_forked, bool is_whole_program);

#endif
