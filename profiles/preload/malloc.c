/* Stand-ins for the malloc family, and for the functions of that kind that an allocator may add. */
#include <errno.h>

#include "profiles/preload/preload.h"

/* Ends a call that was entered, and that gave `block` for `old`. */
static void *taken(void *old, void *block, size_t bytes)
{
    int saved = errno;
    if (block || (old && bytes == 0)) /* a failed realloc() keeps the old block */
        qb_ledger_replace(old, block, bytes);
    qb_leave();
    errno = saved;
    return block;
}

/* Makes a call that takes memory. One that is not entered leaves no frame of ours on the stack. */
#define TAKE(old, bytes, call) (qb_enter(CALLER) ? taken(old, call, bytes) : (call))

static size_t product(size_t count, size_t size)
{
    size_t bytes;
    return __builtin_mul_overflow(count, size, &bytes) ? SIZE_MAX : bytes;
}

/* NOLINTBEGIN(readability-inconsistent-declaration-parameter-name,clang-analyzer-unix.Malloc) */

/* ---- The C library's ---- */

EXPORTED void *malloc(size_t bytes)
{
    return TAKE(NULL, bytes, qb_next()->malloc(bytes));
}

EXPORTED void *calloc(size_t count, size_t size)
{
    return TAKE(NULL, product(count, size), qb_next()->calloc(count, size));
}

EXPORTED void *realloc(void *block, size_t bytes)
{
    return TAKE(block, bytes, qb_next()->realloc(block, bytes));
}

EXPORTED void *aligned_alloc(size_t alignment, size_t bytes)
{
    return TAKE(NULL, bytes, qb_next()->aligned_alloc(alignment, bytes));
}

EXPORTED void *memalign(size_t alignment, size_t bytes)
{
    return TAKE(NULL, bytes, qb_next()->memalign(alignment, bytes));
}

EXPORTED void *valloc(size_t bytes)
{
    return TAKE(NULL, bytes, qb_next()->memalign((size_t)getpagesize(), bytes));
}

EXPORTED void *pvalloc(size_t bytes)
{
    const size_t page = (size_t)getpagesize();
    const size_t whole = product(bytes / page + (bytes % page != 0), page);
    return TAKE(NULL, whole, qb_next()->memalign(page, whole));
}

EXPORTED int posix_memalign(void **result, size_t alignment, size_t bytes)
{
    if (!qb_enter(CALLER))
        return qb_next()->posix_memalign(result, alignment, bytes);
    int failure = qb_next()->posix_memalign(result, alignment, bytes);
    taken(NULL, failure ? NULL : *result, bytes);
    return failure;
}

static void give_back(void *block)
{
    if (!block || !qb_enter(NULL)) {
        qb_next()->free(block);
        return;
    }
    qb_next()->free(block);
    taken(block, NULL, 0);
}

EXPORTED void free(void *block)
{
    give_back(block);
}

/* NOLINTEND(readability-inconsistent-declaration-parameter-name,clang-analyzer-unix.Malloc) */

/* ---- An allocator's own ---- */

static struct {
    QB_POINTER_TO(mallocx)
    QB_POINTER_TO(rallocx)
    QB_POINTER_TO(xallocx)
    QB_POINTER_TO(dallocx)
    QB_POINTER_TO(sdallocx)
    /* C++'s operators, which call the new-handler and throw when there is no memory. */
    void *(*plain)(size_t bytes), *(*nothrow)(size_t bytes, const void *tag);
    void *(*aligned)(size_t bytes, size_t alignment);
    void *(*aligned_nothrow)(size_t bytes, size_t alignment, const void *tag);
} hidden;

static void *own_mallocx(size_t bytes, int flags)
{
    return TAKE(NULL, bytes, hidden.mallocx(bytes, flags));
}

static void *own_rallocx(void *block, size_t bytes, int flags)
{
    return TAKE(block, bytes, hidden.rallocx(block, bytes, flags));
}

static size_t own_xallocx(void *block, size_t bytes, size_t extra, int flags)
{
    const bool is_entered = qb_enter(CALLER);
    const size_t size_class = hidden.xallocx(block, bytes, extra, flags);
    if (is_entered)
        taken(block, size_class >= bytes ? block : NULL, bytes);
    return size_class;
}

static void own_dallocx(void *block, int flags)
{
    const bool is_entered = qb_enter(NULL);
    hidden.dallocx(block, flags);
    if (is_entered)
        taken(block, NULL, 0);
}

static void own_sdallocx(void *block, size_t bytes, int flags)
{
    const bool is_entered = qb_enter(NULL);
    hidden.sdallocx(block, bytes, flags);
    if (is_entered)
        taken(block, NULL, 0);
}

static void *new_plain(size_t bytes)
{
    void *block = TAKE(NULL, bytes, qb_next()->malloc(bytes));
    return block ? block : hidden.plain(bytes);
}

static void *new_nothrow(size_t bytes, const void *tag)
{
    void *block = TAKE(NULL, bytes, qb_next()->malloc(bytes));
    return block ? block : hidden.nothrow(bytes, tag);
}

static void *new_aligned(size_t bytes, size_t alignment)
{
    void *block = TAKE(NULL, bytes, qb_next()->memalign(alignment, bytes));
    return block ? block : hidden.aligned(bytes, alignment);
}

static void *new_aligned_nothrow(size_t bytes, size_t alignment, const void *tag)
{
    void *block = TAKE(NULL, bytes, qb_next()->memalign(alignment, bytes));
    return block ? block : hidden.aligned_nothrow(bytes, alignment, tag);
}

/* The C++ runtime's operators call malloc(), but an allocator's do not. give_back() has no need of
 * the size, the alignment and the tag that may follow a block. */
void qb_stand_in_for_allocator(void)
{
    static const struct qb_stand_in extras[] = {
        {"mallocx", own_mallocx, &hidden.mallocx},
        {"rallocx", own_rallocx, &hidden.rallocx},
        {"xallocx", own_xallocx, &hidden.xallocx},
        {"dallocx", own_dallocx, &hidden.dallocx},
        {"sdallocx", own_sdallocx, &hidden.sdallocx},
        {"free_sized", give_back, NULL},
        {"free_aligned_sized", give_back, NULL},
        {"_Znwm", new_plain, &hidden.plain},
        {"_Znam", new_plain, NULL},
        {"_ZnwmRKSt9nothrow_t", new_nothrow, &hidden.nothrow},
        {"_ZnamRKSt9nothrow_t", new_nothrow, NULL},
        {"_ZnwmSt11align_val_t", new_aligned, &hidden.aligned},
        {"_ZnamSt11align_val_t", new_aligned, NULL},
        {"_ZnwmSt11align_val_tRKSt9nothrow_t", new_aligned_nothrow, &hidden.aligned_nothrow},
        {"_ZnamSt11align_val_tRKSt9nothrow_t", new_aligned_nothrow, NULL},
        {"_ZdlPv", give_back, NULL},
        {"_ZdaPv", give_back, NULL},
        {"_ZdlPvm", give_back, NULL},
        {"_ZdaPvm", give_back, NULL},
        {"_ZdlPvRKSt9nothrow_t", give_back, NULL},
        {"_ZdaPvRKSt9nothrow_t", give_back, NULL},
        {"_ZdlPvSt11align_val_t", give_back, NULL},
        {"_ZdaPvSt11align_val_t", give_back, NULL},
        {"_ZdlPvmSt11align_val_t", give_back, NULL},
        {"_ZdaPvmSt11align_val_t", give_back, NULL},
        {"_ZdlPvSt11align_val_tRKSt9nothrow_t", give_back, NULL},
        {"_ZdaPvSt11align_val_tRKSt9nothrow_t", give_back, NULL},
    };
    qb_redirect(extras, QB_COUNT(extras));
}
