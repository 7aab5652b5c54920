/* The starts of sequences that a loaded model has computed, so that a short pass can begin deep in
 * a context. None is ever dropped: computed again in other steps, it would have other bits. */
#ifndef QB_BENCH_WORKER_RUNTIME_PREFIXES_H
#define QB_BENCH_WORKER_RUNTIME_PREFIXES_H

#include "bench/worker/runtime/runtime_job.h"

/* It starts zeroed. */
struct prefixes {
    struct prefix *newest;
    size_t bytes; /* of all */
};

/* Leaves the runtime with the job's prefix in each of its slots, and with nothing else. */
bool prefixes_restore(struct prefixes *prefixes, const struct runtime *runtime,
                      struct runtime_job *job, struct qb_error *error);
void prefixes_free(struct prefixes *prefixes);

#endif
