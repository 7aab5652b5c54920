/* Two builds, timed in interleaved rounds. */
#ifndef QB_BENCH_COMMANDS_COMPARE_BUILDS_H
#define QB_BENCH_COMMANDS_COMPARE_BUILDS_H

#include "bench/results/regression.h"

enum compare_side { COMPARE_OLD, COMPARE_NEW, COMPARE_SIDES };

/* Runs two programs in turn until each case is judged. Returns 0, or 128 plus a signal; or exits if
 * one of them fails. */
int compare_builds(struct comparison *comparison, const char *const programs[COMPARE_SIDES],
                   GPtrArray *flags, size_t max_rounds);

#endif
