/* Reading text as people save it. */
#ifndef QB_BENCH_BASE_TEXT_FILE_H
#define QB_BENCH_BASE_TEXT_FILE_H

#include <stddef.h>

#include "kernels/error.h"

/* A file of at most `limit` bytes as UTF-8, without its byte-order mark. PowerShell's `>` writes
 * UTF-16, which is converted. The text ends with a NUL and is to be freed; NULL on failure. */
char *text_read_file(const char *path, size_t limit, size_t *size, struct qb_error *error);

#endif
