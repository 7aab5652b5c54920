/* The load on a real server. */
#ifndef QB_BENCH_MODEL_TUNE_CLIENTS_H
#define QB_BENCH_MODEL_TUNE_CLIENTS_H

#include "bench/model/tune/server.h"

/* Each sends a request, and another as soon as it has the reply. */
struct clients {
    size_t count;
    size_t prompt, answer; /* tokens, as in a workload */
    size_t others_prompt;  /* if not 0, of all clients but the first */
    const struct tokens *text;
    size_t sent;
};

/* They start no request after `seconds`, but for their first. Returns the server's seconds for one
 * request, or NaN if any failed. */
double clients_run(struct clients *clients, const struct server *server, double seconds);

#endif
