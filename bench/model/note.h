/* Says beside the results what their figures do not show. */
#ifndef QB_BENCH_MODEL_NOTE_H
#define QB_BENCH_MODEL_NOTE_H

#include "bench/base/interned.h"
#include "bench/libbench/libbench.h"

static inline void model_note(struct lb_suite *suite, const char *note)
{
    size_t number = 1;
    while (lb_context(suite, interned("quality_note_%zu", number)))
        number++;
    lb_set_context(suite, interned("quality_note_%zu", number), note);
}

#endif
