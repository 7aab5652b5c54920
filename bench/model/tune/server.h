/* The real llama-server, on loopback, under a workload. Nothing can check its output,
 * so its time is never a result. */
#ifndef QB_BENCH_MODEL_TUNE_SERVER_H
#define QB_BENCH_MODEL_TUNE_SERVER_H

#include "bench/model/tune/proposal.h"

/* The one that was built with the llama.cpp that we time, or else the one on the PATH, or NULL. */
const char *server_find(void);

/* With the second, the other slots get short prompts, and all get short answers. That takes a
 * fraction of the time, and touches nearly the same memory. */
enum load { FULL_LOAD, ONE_FULL_PROMPT };

struct service_record {
    double peak_bytes;
    double seconds; /* that it took for a request in every slot */
};

/* The proposal's file must be made. */
bool server_try(const struct proposal *proposal, const struct venue *venue, enum load load,
                struct service_record *record, struct qb_error *error);

#endif
