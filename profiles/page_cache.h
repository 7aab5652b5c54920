/* Putting an open file of `size` bytes into the page cache or out of it, and checking. */
#ifndef QB_PROFILES_PAGE_CACHE_H
#define QB_PROFILES_PAGE_CACHE_H

#include <stdint.h>

#include "kernels/error.h"

/* The share of the file's pages that mincore() finds cached, from 0 to 1. */
bool qb_page_cache_share(int file, uint64_t size, double *share, struct qb_error *error);

/* Fails, with the likely cause, unless no page is left. A hypervisor's cache stays warm. */
bool qb_page_cache_evict(int file, uint64_t size, struct qb_error *error);

/* Reads the file, unless all of it is known to be cached. */
bool qb_page_cache_fill(int file, uint64_t size, struct qb_error *error);

#endif
