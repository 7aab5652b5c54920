/* Names, labels and sentences that nobody has to own. */
#ifndef QB_BENCH_BASE_INTERNED_H
#define QB_BENCH_BASE_INTERNED_H

#include <glib.h>

/* A copy that lasts until the program ends, or NULL for NULL. Equal texts are the same pointer. */
const char *intern(const char *text);
G_GNUC_PRINTF(1, 2) const char *interned(const char *format, ...);
/* The path of a file in a folder. */
const char *interned_path(const char *folder, const char *name);

/* Adds a text to a list that owns none. */
static inline void add_text(GPtrArray *texts, const char *text)
{
    g_ptr_array_add(texts, (void *)text);
}

#endif
