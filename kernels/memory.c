#include "kernels/memory.h"

#include <stdlib.h>
#include <sys/mman.h>

void *qb_allocate(size_t bytes)
{
    size_t huge_bytes = bytes / QB_HUGE_PAGE * QB_HUGE_PAGE;
    void *memory;
    if (posix_memalign(&memory, huge_bytes ? QB_HUGE_PAGE : QB_CACHE_LINE, qb_max(bytes, 1)) != 0)
        return NULL;
    if (huge_bytes)
        madvise(memory, huge_bytes, MADV_HUGEPAGE); /* only advice: small pages work too */
    return memory;
}
