/* A loop over a GPtrArray: FOR_EACH_IN(const struct result *, result, results). */
#ifndef QB_BENCH_BASE_EACH_H
#define QB_BENCH_BASE_EACH_H

#include <glib.h>

/* The outer loop runs once, and only declares the index. `break` works. */
/* NOLINTBEGIN(bugprone-macro-parentheses) */
#define FOR_EACH_IN(type, item, array)                                                     \
    for (guint item##_at = 0, item##_once = 1; item##_once; item##_once = 0)               \
        for (type item; item##_at < (array)->len && (item = (array)->pdata[item##_at], 1); \
             item##_at++)
/* NOLINTEND(bugprone-macro-parentheses) */

#endif
