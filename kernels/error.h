/* Errors as values. Libraries describe a failure; only the programs print it and exit. */
#ifndef QB_KERNELS_ERROR_H
#define QB_KERNELS_ERROR_H

#include <stdbool.h>

#define QB_PRINTF(format_at, first_at) __attribute__((format(printf, format_at, first_at)))
#define QB_COUNT(array) (sizeof(array) / sizeof((array)[0]))

struct qb_error {
    char message[1024]; /* one line: what, where and by how much */
};

/* Replaces the message. The old one may be among the arguments, to put it in context. */
void qb_error_set(struct qb_error *error, const char *format, ...) QB_PRINTF(2, 3);

/* For `return qb_fail(error, ...)`. A macro, so that static analysis sees the false. */
#define qb_fail(...) (qb_error_set(__VA_ARGS__), false)

#endif
