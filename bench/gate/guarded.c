#include "bench/gate/guarded.h"

#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

#include "kernels/memory.h"

#ifndef MREMAP_DONTUNMAP
#define MREMAP_DONTUNMAP 4
#endif

/* A guard is wide enough to catch a whole stray row, and its size is that of a huge page so that
 * large buffers can be made of them, as a runtime's would be. */
enum { GUARD = QB_HUGE_PAGE, PATTERN = 0xA5, WATCHED = 4096 };

static size_t watched_before(const struct guarded *buffer)
{
    return qb_min(WATCHED, (size_t)((uint8_t *)buffer->data - buffer->pages));
}

static size_t watched_after(const struct guarded *buffer)
{
    return (size_t)(buffer->pages + buffer->page_bytes - (uint8_t *)buffer->data) - buffer->bytes;
}

bool guarded_open_over(struct guarded *buffer, size_t bytes, size_t skew, const struct guarded *old)
{
    const size_t used = qb_round_up(skew + bytes, QB_CACHE_LINE);
    const size_t page_bytes =
        qb_round_up(used + 1, used >= GUARD / 2 ? GUARD : (size_t)getpagesize());
    uint8_t *mapping =
        mmap(NULL, page_bytes + 3 * GUARD, PROT_NONE, MAP_PRIVATE | MAP_ANONYMOUS, -1, 0);
    *buffer = (struct guarded){0};
    if (mapping == MAP_FAILED)
        return false;
    const size_t lead = -(uintptr_t)mapping % GUARD;
    uint8_t *pages = mapping + lead + GUARD;
    munmap(mapping, lead);
    munmap(pages + page_bytes + GUARD, GUARD - lead);

    *buffer = (struct guarded){pages + page_bytes - used + skew, bytes, pages, page_bytes};
    const size_t moved = qb_min(old->page_bytes, page_bytes);
    if (moved) /* if that fails, fresh pages do as well */
        mremap(old->pages, moved, moved, MREMAP_MAYMOVE | MREMAP_FIXED | MREMAP_DONTUNMAP, pages);
    if (mprotect(pages, page_bytes, PROT_READ | PROT_WRITE) != 0) {
        guarded_close(buffer);
        return false;
    }
    madvise(pages, page_bytes, MADV_HUGEPAGE);
    memset((uint8_t *)buffer->data - watched_before(buffer), PATTERN, watched_before(buffer));
    memset((uint8_t *)buffer->data + bytes, PATTERN, watched_after(buffer));
    return true;
}

bool guarded_open(struct guarded *buffer, size_t bytes, size_t skew)
{
    return guarded_open_over(buffer, bytes, skew, &(struct guarded){0});
}

void guarded_close(struct guarded *buffer)
{
    if (buffer->data)
        munmap(buffer->pages - GUARD, buffer->page_bytes + 2 * GUARD);
    *buffer = (struct guarded){0};
}

bool guarded_make_read_only(const struct guarded *buffer)
{
    return mprotect(buffer->pages, buffer->page_bytes, PROT_READ) == 0;
}

static bool holds_pattern(const uint8_t *bytes, size_t count)
{
    return count == 0 || (bytes[0] == PATTERN && memcmp(bytes, bytes + 1, count - 1) == 0);
}

bool guarded_is_intact(const struct guarded *buffer)
{
    const uint8_t *data = buffer->data;
    return holds_pattern(data - watched_before(buffer), watched_before(buffer)) &&
           holds_pattern(data + buffer->bytes, watched_after(buffer));
}

bool guarded_surrounds(const struct guarded *buffer, const void *address)
{
    return buffer->data &&
           (uintptr_t)address - ((uintptr_t)buffer->pages - GUARD) < buffer->page_bytes + 2 * GUARD;
}
