/* Stand-ins for mmap() and its kin, so that the profile sees memory that goes past malloc(). What
 * the allocator maps is left out, as it is counted block by block. */
#include <errno.h>
#include <linux/magic.h>
#include <stdarg.h>
#include <sys/stat.h>
#include <sys/statfs.h>
#include <sys/sysmacros.h>

#include "kernels/memory.h"
#include "profiles/preload/preload.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif
#ifndef MADV_DONTNEED_LOCKED
#define MADV_DONTNEED_LOCKED 24
#endif

static size_t whole_pages(size_t bytes)
{
    return qb_round_up(bytes, (size_t)getpagesize());
}

static uintptr_t end_of(const void *start, size_t bytes)
{
    return (uintptr_t)start + whole_pages(bytes);
}

static bool enter(const void *caller, bool may_take)
{
    return !qb_is_in_allocator(caller) && qb_enter(may_take ? caller : NULL);
}

/* Before a system call that may take pages away. It will fail if the address is within a page. */
static void prepare(const void *start, size_t bytes)
{
    int saved = errno;
    if ((uintptr_t)start % (size_t)getpagesize() == 0)
        qb_ranges_prepare((uintptr_t)start, end_of(start, bytes));
    errno = saved;
}

/* Finds out what a mapping is of. Memory goes by other names too: /dev/zero, a memfd, or a file in
 * tmpfs that some process writes through a mapping. One that is only read, as a model, is a file.
 */
static void identify(struct qb_range *range, int protection, int flags, int file)
{
    static uint64_t anonymous_objects;
    struct stat status = {0};
    struct statfs system = {0};
    const bool is_shared = flags & MAP_SHARED;
    if (!(flags & MAP_ANONYMOUS) && fstat(file, &status) == 0)
        fstatfs(file, &system);
    if ((flags & MAP_ANONYMOUS) || (S_ISCHR(status.st_mode) && status.st_rdev == makedev(1, 5))) {
        range->object =
            is_shared ? qb_mix(~(uint64_t)qb_own_seat()->number, ++anonymous_objects) : 0;
        return;
    }
    const uint64_t object = qb_mix(status.st_dev, status.st_ino);
    const bool is_memory = S_ISREG(status.st_mode) &&
                           (system.f_type == TMPFS_MAGIC || system.f_type == HUGETLBFS_MAGIC) &&
                           (status.st_nlink == 0 || (is_shared && (protection & PROT_WRITE)) ||
                            qb_find_chunk(&qb_books, object, range->first_page, false));
    range->object = is_memory ? object : 0;
    range->is_file = !is_memory;
}

static void enter_mapping(void *start, size_t bytes, int protection, int flags, int file,
                          off_t offset)
{
    int saved = errno;
    struct qb_range range = {.start = (uintptr_t)start,
                             .end = end_of(start, bytes),
                             .first_page = (uint64_t)(offset / getpagesize())};
    identify(&range, protection, flags, file);
    range.is_dormant = qb_is_dormant(&range, protection);
    if (range.is_file)
        qb_add(&qb_books.front->totals.most_files, whole_pages(bytes));
    if (range.is_file && (flags & MAP_SHARED)) /* it has no copies: it only takes others' place */
        qb_thread.stack = 0;
    qb_ranges_map(range);
    errno = saved;
}

/* NOLINTBEGIN(performance-no-int-to-ptr,readability-inconsistent-declaration-parameter-name) */

EXPORTED void *mmap(void *hint, size_t bytes, int protection, int flags, int file, off_t offset)
{
    /* With the lock only if it replaces something, since filling it can take long. */
    bool is_entered = (flags & MAP_FIXED) && enter(CALLER, true);
    if (is_entered)
        prepare(hint, bytes);
    void *start = qb_next()->mmap(hint, bytes, protection, flags, file, offset);
    if (!is_entered && !enter(CALLER, true))
        return start;
    if (start != MAP_FAILED)
        enter_mapping(start, bytes, protection, flags, file, offset);
    qb_leave();
    return start;
}

EXPORTED void *mmap64(void *hint, size_t bytes, int protection, int flags, int file, off64_t offset)
    __attribute__((alias("mmap")));

/* Entered first: afterwards another thread may get the same range. */
static void enter_unmapping(const void *start, size_t bytes)
{
    prepare(start, bytes);
    if ((uintptr_t)start % (size_t)getpagesize() == 0)
        qb_ranges_unmap((uintptr_t)start, end_of(start, bytes));
    qb_leave();
}

EXPORTED int munmap(void *start, size_t bytes)
{
    if (enter(CALLER, false))
        enter_unmapping(start, bytes);
    return qb_next()->munmap(start, bytes);
}

EXPORTED void *mremap(void *old, size_t old_bytes, size_t bytes, int flags, ...)
{
    va_list rest;
    va_start(rest, flags);
    void *wanted = flags & MREMAP_FIXED ? va_arg(rest, void *) : NULL;
    va_end(rest);
    if (!enter(CALLER, false))
        return qb_next()->mremap(old, old_bytes, bytes, flags, wanted);
    prepare(old, qb_min(old_bytes, bytes));
    prepare((char *)old + whole_pages(bytes), qb_excess(old_bytes, whole_pages(bytes)));
    prepare(wanted, wanted ? bytes : 0);
    void *start = qb_next()->mremap(old, old_bytes, bytes, flags, wanted);
    if (start != MAP_FAILED)
        qb_ranges_remap((uintptr_t)old, whole_pages(old_bytes), (uintptr_t)start,
                        whole_pages(bytes), flags & MREMAP_DONTUNMAP);
    qb_leave();
    return start;
}

EXPORTED int mprotect(void *start, size_t bytes, int protection)
{
    int result = qb_next()->mprotect(start, bytes, protection);
    if (result == 0 && protection != PROT_NONE && enter(CALLER, true)) {
        qb_ranges_protect((uintptr_t)start, end_of(start, bytes), protection);
        qb_leave();
    }
    return result;
}

/* MADV_FREE is not among these: its pages stay until the kernel needs them. */
EXPORTED int madvise(void *start, size_t bytes, int advice)
{
    const bool empties =
        advice == MADV_DONTNEED || advice == MADV_DONTNEED_LOCKED || advice == MADV_REMOVE;
    if (!empties || !enter(CALLER, false))
        return qb_next()->madvise(start, bytes, advice);
    prepare(start, bytes);
    int result = qb_next()->madvise(start, bytes, advice);
    if (result == 0)
        qb_ranges_empty((uintptr_t)start, end_of(start, bytes), advice == MADV_REMOVE);
    qb_leave();
    return result;
}

EXPORTED int mlockall(int flags)
{
    int result = qb_next()->mlockall(flags);
    if (result != 0 || !enter(CALLER, false))
        return result;
    pthread_attr_t usual;
    pthread_attr_init(&usual);
    pthread_attr_getstacksize(&usual, &qb_books.front->locked_stack_bytes);
    qb_leave();
    return result;
}

EXPORTED void *shmat(int segment, const void *hint, int flags)
{
    void *start = qb_next()->shmat(segment, hint, flags);
    struct shmid_ds status;
    if (start != (void *)-1 && shmctl(segment, IPC_STAT, &status) == 0 && enter(CALLER, true)) {
        qb_ranges_map((struct qb_range){.start = (uintptr_t)start,
                                        .end = end_of(start, status.shm_segsz),
                                        .object = qb_mix(UINT64_MAX, (uint64_t)segment)});
        qb_leave();
    }
    return start;
}

EXPORTED int shmdt(const void *start)
{
    if (enter(CALLER, false))
        enter_unmapping(start, qb_ranges_end_of_view((uintptr_t)start) - (uintptr_t)start);
    return qb_next()->shmdt(start);
}

/* A page counts for the call that moved the break into it. */
static void *move_break(intptr_t change, const void *caller)
{
    if (change == 0 || !enter(caller, change > 0))
        return qb_next()->sbrk(change);
    const uintptr_t old = (uintptr_t)qb_next()->sbrk(0);
    const uintptr_t from = whole_pages(old), to = whole_pages(old + (uintptr_t)change);
    prepare((void *)to, qb_excess(from, to));
    void *result = qb_next()->sbrk(change);
    if (result != (void *)-1 && to > from)
        qb_ranges_map((struct qb_range){.start = from, .end = to});
    else if (result != (void *)-1)
        qb_ranges_unmap(to, from);
    qb_leave();
    return result;
}

EXPORTED void *sbrk(intptr_t change)
{
    return move_break(change, CALLER);
}

EXPORTED int brk(void *end)
{
    return move_break((char *)end - (char *)qb_next()->sbrk(0), CALLER) == (void *)-1 ? -1 : 0;
}

/* NOLINTEND(performance-no-int-to-ptr,readability-inconsistent-declaration-parameter-name) */
