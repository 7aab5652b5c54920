/* Names, labels and sentences that nobody has to own. */
#ifndef QB_BENCH_BASE_INTERNED_H
#define QB_BENCH_BASE_INTERNED_H

#include <glib.h>

/* A copy that lasts until the program ends, or NULL for NULL. Equal texts are the same pointer. */
const char *intern(const char *text);
G_GNUC_PRINTF(1, 2) const char *interned(const char *format, ...);
/* The path of a file in a folder. */
const char *interned_path(const char *folder, const char *name);

#endif
