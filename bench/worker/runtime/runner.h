/* The worker's side of a runtime_job. */
#ifndef QB_BENCH_WORKER_RUNTIME_RUNNER_H
#define QB_BENCH_WORKER_RUNTIME_RUNNER_H

#include "bench/worker/runtime/importance.h"
#include "bench/worker/runtime/prefixes.h"
#include "bench/worker/runtime/runtime_job.h"
#include "loaders/gguf.h"

/* Set `runtime`, which must be open; zero the rest. */
struct runner {
    const struct runtime *runtime;
    char path[PATH_MAX]; /* of what is loaded, or "" */
    struct runtime_setup setup;
    struct runtime_vocabulary vocabulary;
    struct qb_gguf file;
    struct imatrix importances; /* that its passes have gathered */
    size_t gathered_passes;
    struct prefixes prefixes;
    char *ballast; /* that is read to empty the caches */
    size_t ballast_bytes;
};

bool runner_do(struct runner *runner, struct runtime_job *job, struct gate_verdict *verdict);
void runner_close(struct runner *runner);

#endif
