/* The real llama-server, on loopback, under a workload's full load. Nothing can check its output,
 * so its time is never a result. */
#ifndef QB_BENCH_MODEL_TUNE_SERVER_H
#define QB_BENCH_MODEL_TUNE_SERVER_H

#include "bench/model/tune/proposal.h"

/* The one that was built with the llama.cpp that we time, or else the one on the PATH, or NULL. */
const char *server_find(void);

struct service_record {
    double peak_bytes;
    double seconds; /* that it took for a request in every slot */
};

/* The proposal's file must be made. */
bool server_try(const struct proposal *proposal, const struct venue *venue,
                struct service_record *record, struct qb_error *error);

#endif
