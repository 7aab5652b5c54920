/* Text for a terminal and for a shell. */
#ifndef QB_BENCH_BASE_TEXT_H
#define QB_BENCH_BASE_TEXT_H

#include <glib.h>
#include <stdio.h>

#include "bench/base/escape.h"
#include "kernels/error.h"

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

/* These last until the program ends: "2 threads", "1.5 MiB", and what text_escape() makes. */
const char *text_count(double count, const char *noun);
const char *text_size(double bytes);
const char *text_escaped(const char *text);

/* A word for a POSIX shell, quoted only if need be. To free. */
char *text_shell_word(const char *word);

/* Appends a flag and its value, quoted if need be; or nothing, if that is NULL. */
void text_append_flag(GString *command, const char *flag, const char *value);

#endif
