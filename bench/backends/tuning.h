/* Choosing how the native kernels fetch weights on this machine. No choice changes a result. */
#ifndef QB_BENCH_BACKENDS_TUNING_H
#define QB_BENCH_BACKENDS_TUNING_H

#include "bench/backends/trials.h"

struct tuning {
    struct qb_fetch of[TUNING_FAMILIES];
};

static inline enum tuning_family tuning_family_of(const struct qb_type *type)
{
    return !qb_type_is_packed(type)        ? TUNING_FLOATS
           : type->block_elements > QB_RUN ? TUNING_LONG_BLOCKS
                                           : TUNING_SHORT_BLOCKS;
}

/* Takes what the variable below names, and measures the rest: once for each tier in a process. */
bool tuning_choose(struct tuning *tuning, const struct qb_tier *tier, struct qb_error *error);

#define TUNING_VARIABLE "QUANTBENCH_TUNING"

/* Chooses here, and sets the variable so that all child processes fetch alike. What the user has
 * forced still wins. */
void tuning_hand_down(const struct qb_tier *tier);

/* Such as "streams=2,lead=0,direct_lead=2048,batch_bytes=524288". */
void tuning_describe(const struct qb_fetch *fetch, char *text, size_t size);

#endif
