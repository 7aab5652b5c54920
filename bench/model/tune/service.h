/* What only the real server can tell: its RAM, and the time that it spends around the model.
 * Nothing checks its output, so its time is only ever added to a time that passed the gate. */
#ifndef QB_BENCH_MODEL_TUNE_SERVICE_H
#define QB_BENCH_MODEL_TUNE_SERVICE_H

#include "bench/model/tune/proposal.h"

/* With the second, the other slots get short prompts, and all get short answers. That takes a
 * fraction of the time, and touches nearly the same memory. */
enum load { FULL_LOAD, ONE_FULL_PROMPT };

struct service_record {
    double peak_bytes;
    double seconds;          /* that it took for a request in every slot */
    double handling_seconds; /* as in a pace; NaN if it was not measured */
};

/* The proposal must have been timed. A full load is followed by rounds that measure the handling,
 * if there is time for them before `deadline`. */
bool service_try(struct proposal *proposal, const struct venue *venue, enum load load,
                 double deadline, struct service_record *record, struct qb_error *error);

#endif
