/* How a program speaks up, gives up, and gets memory that it cannot do without. */
#ifndef QB_BENCH_BASE_FAIL_H
#define QB_BENCH_BASE_FAIL_H

#include <stddef.h>
#include <stdnoreturn.h>

#include "kernels/error.h"

enum exit_status { STATUS_OK, STATUS_FAILED_CHECK, STATUS_BAD_INPUT };

/* Prints one line to standard error, after the program's name, with control bytes escaped. */
void tell(const char *format, ...) QB_PRINTF(1, 2);
/* The same, then exits with STATUS_BAD_INPUT. Any thread may call it. */
noreturn void die(const char *format, ...) QB_PRINTF(1, 2);

/* Called before either prints, to make room; or NULL. */
extern void (*before_telling)(void);

/* calloc() and reallocarray(), or die(). */
void *allocate(size_t count, size_t size) __attribute__((returns_nonnull));
void *reallocate(void *items, size_t count, size_t size) __attribute__((returns_nonnull));

#endif
