/* Output files that appear whole or not at all. */
#ifndef QB_LOADERS_OUTPUT_H
#define QB_LOADERS_OUTPUT_H

#include <limits.h>
#include <stdint.h>
#include <stdio.h>

#include "kernels/error.h"

struct qb_output {
    FILE *stream;     /* write here; a failed write is also reported by qb_output_commit() */
    uint64_t written; /* bytes given to qb_output_write() */
    char path[PATH_MAX];
    char temporary[PATH_MAX]; /* "" while the file has no name */
    bool direct;              /* `path` is a pipe or a device, written as it is */
};

/* Starts a file that will replace `path`, or what `path` links to. Until then it has no name, so
 * even SIGKILL leaves nothing; a file system without O_TMPFILE gets a temporary name instead. */
bool qb_output_open(struct qb_output *output, const char *path, struct qb_error *error);

bool qb_output_write(struct qb_output *output, const void *bytes, size_t size,
                     struct qb_error *error);

/* Fails at once if the disk is known to lack room for `size` more bytes. */
bool qb_output_reserve(struct qb_output *output, uint64_t size, struct qb_error *error);

/* Flushes the file to disk and gives it its name. On failure it is discarded. */
bool qb_output_commit(struct qb_output *output, struct qb_error *error);

/* Drops the file. Does nothing after a commit or a failed open. */
void qb_output_discard(struct qb_output *output);

/* Refuses an output that is the input, under whatever name or link. */
bool qb_output_spares(const char *output, const char *input, struct qb_error *error);

#endif
