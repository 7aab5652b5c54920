/* A short window of a workload, deep in a context. A token's time grows in step with its position,
 * so a window in the middle of a prompt or an answer gives the mean of all. */
#ifndef QB_BENCH_MODEL_TUNE_PROBE_H
#define QB_BENCH_MODEL_TUNE_PROBE_H

#include "bench/model/runtime/job.h"
#include "bench/model/tune/workload.h"

struct probe {
    size_t position, tokens; /* in each sequence */
    size_t sequences, threads;
    bool generates; /* its tokens come one at a time */

    unsigned checked_life;      /* 1 + that of the worker in which it was watched */
    struct runtime_result seen; /* then */
};

/* Runs it under the watch, unless this worker has. */
bool probe_check(struct probe *probe, const struct launch *launch, struct gate_verdict *verdict);

/* Times it, and holds it to the watched bits. `seconds` are those of one token of all sequences,
 * and `timing` is added to. */
bool probe_time(struct probe *probe, const struct launch *launch, double *seconds,
                struct gate_timing *timing, struct gate_verdict *verdict);

/* Those that stand for a whole workload. Without an answer, the second has no tokens. */
struct probes {
    struct probe prompt, generation;
};

/* A turn that they have taken. */
struct lap {
    struct pace pace; /* without any handling */
    struct gate_timing timing;
};

bool probes_time(struct probes *probes, const struct launch *launch, struct lap *lap,
                 struct gate_verdict *verdict);

#endif
