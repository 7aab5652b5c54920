/* Memory for weights and scratch space. */
#ifndef QB_KERNELS_MEMORY_H
#define QB_KERNELS_MEMORY_H

#include <stddef.h>

enum { QB_CACHE_LINE = 64, QB_HUGE_PAGE = 2 << 20 };

/* Heap memory aligned to a cache line, to be released with free(); NULL if there is none. It asks
 * for huge pages only where they lie wholly inside the block, so they add nothing to RSS. */
void *qb_allocate(size_t bytes);

static inline size_t qb_min(size_t a, size_t b)
{
    return a < b ? a : b;
}

static inline size_t qb_max(size_t a, size_t b)
{
    return a > b ? a : b;
}

static inline size_t qb_divide_up(size_t value, size_t step)
{
    return (value + step - 1) / step;
}

static inline size_t qb_round_up(size_t value, size_t step)
{
    return qb_divide_up(value, step) * step;
}

#endif
