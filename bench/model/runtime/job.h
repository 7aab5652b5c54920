/* A file as a runtime's worker is to run it. */
#ifndef QB_BENCH_MODEL_RUNTIME_JOB_H
#define QB_BENCH_MODEL_RUNTIME_JOB_H

#include "bench/anatomy/settings.h"
#include "bench/model/engine/engine.h"
#include "kernels/memory.h"

struct launch {
    const struct conditions *conditions;
    struct worker *worker;
    const char *path;
    /* Without a `context`, that and `sequences` go by each job. The task goes by the model. */
    struct runtime_setup setup;
    size_t rated_prefix; /* of the text's first window, as a pass's `prefix` */
};

enum { CONTEXT_STEP = 256 }; /* llama.cpp rounds a sequence's room up to it */

static inline enum runtime_task launch_task(const struct launch *launch)
{
    const struct network *network = launch->conditions->reference;
    if (network->kind != KIND_ENCODER)
        return network->kind == KIND_RERANKER ? RUNTIME_RANK : RUNTIME_PREDICT;
    return setting_number(&network->file, "pooling_type", POOLING_NONE) >= POOLING_MEAN
               ? RUNTIME_EMBED
               : RUNTIME_EMBED_MEAN;
}

/* With room for `sequences` of `length` tokens. */
static inline struct runtime_job launch_job(const struct launch *launch, size_t sequences,
                                            size_t length, size_t threads)
{
    struct runtime_job job = {.action = RUNTIME_RUN, .threads = threads, .setup = launch->setup};
    job.setup.task = launch_task(launch);
    if (!job.setup.context) {
        job.setup.context = sequences * qb_round_up(length, CONTEXT_STEP);
        job.setup.sequences = sequences;
    }
    g_strlcpy(job.path, launch->path, sizeof job.path);
    return job;
}

#endif
