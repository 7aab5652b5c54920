/* Names, labels and sentences that nobody has to own. */
#ifndef QB_BENCH_BASE_INTERNED_H
#define QB_BENCH_BASE_INTERNED_H

#include <glib.h>

/* A text that lasts until the program ends. Equal texts are the same pointer. */
G_GNUC_PRINTF(1, 2) static inline const char *interned(const char *format, ...)
{
    va_list arguments;
    va_start(arguments, format);
    char *text = g_strdup_vprintf(format, arguments);
    va_end(arguments);
    const char *lasting = g_intern_string(text);
    g_free(text);
    return lasting;
}

#endif
