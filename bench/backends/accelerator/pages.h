/* Taking memory from the system, and giving it back. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_PAGES_H
#define QB_BENCH_BACKENDS_ACCELERATOR_PAGES_H

#include <stdbool.h>
#include <stddef.h>

size_t pages_round_up(size_t bytes);

/* Addresses that take memory as they are written; or NULL. */
void *pages_reserve(size_t bytes);
/* The same for prepared weights: on huge pages, and on all nodes if llama.cpp was given --numa. */
void *pages_reserve_room(size_t bytes);
/* Whole pages of either, or NULL. */
void pages_free(void *memory, size_t bytes);

/* No backend is told of llama.cpp's mlock, so these have to show it: what the process has locked,
 * and whether any of a range is. */
size_t pages_locked_bytes(void);
bool pages_are_locked(const void *memory, size_t bytes);
/* Those that are written, now or later. */
void pages_lock(void *memory, size_t bytes);

/* These two touch only pages that lie wholly inside the range. */

/* Of our own anonymous memory, whose contents are lost. */
void pages_discard(const void *memory, size_t bytes);
/* Of anyone's memory, locked or not, if it is a shared, read-only mapping of a file. Nothing is
 * lost: the pages stay in the page cache, and come back when they are read. */
void pages_unmap_file(const void *memory, size_t bytes);

#endif
