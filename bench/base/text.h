/* Text: reading it as people save it, showing it safely, and building it up. */
#ifndef QB_BENCH_BASE_TEXT_H
#define QB_BENCH_BASE_TEXT_H

#include <glib.h>
#include <stdio.h>

#include "bench/base/escape.h"
#include "kernels/error.h"

/* A file of at most `limit` bytes as UTF-8, without its byte-order mark. PowerShell's `>` writes
 * UTF-16, which is converted. The text ends with a NUL and is to be freed; NULL on failure. */
char *text_read_file(const char *path, size_t limit, size_t *size, struct qb_error *error);

/* The columns that text takes on a terminal, and the bytes of as much as fits in `columns`. That is
 * at least one character, unless `columns` is 0. */
size_t text_width(const char *text);
size_t text_span(const char *text, size_t columns);
/* The bytes of the words that fit a line. A longer word is cut only if `may_cut`. */
size_t text_line(const char *text, size_t columns, bool may_cut);

/* "" or "s". */
static inline const char *text_plural(double count)
{
    return count == 1 ? "" : "s";
}

/* "1.5 MiB". It lasts until the program ends. */
const char *text_size(double bytes);

/* A word for a POSIX shell, quoted only if need be. To free. */
char *text_shell_word(const char *word);

/* Lengthens a string that is on the heap, or NULL. */
void text_append(char **text, const char *format, ...) QB_PRINTF(2, 3);
/* The same with a space and a word for a POSIX shell, quoted if need be. */
void text_append_word(char **command, const char *word);

#endif
