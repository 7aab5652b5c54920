/* Tokens through some of an instance's layers and a slice of its head, with a sample of every
 * product held to the oracle. */
#ifndef QB_BENCH_MODEL_NATIVE_PASS_H
#define QB_BENCH_MODEL_NATIVE_PASS_H

#include "bench/model/native/instance.h"

struct pass {
    /* The caller sets the counts and the seed; offsets, `shape` and `products` are not its concern.
     * `times` is filled in. */
    struct forward_job job;
    const size_t *layers; /* job.layers indices */
    struct matrix head;   /* if job.head_tokens */
    const float *input;   /* job.input_rows rows */

    /* Optional results. */
    float *hidden, *logits;
    size_t logits_stride;
};

/* Also raises verdict->error_over_bound to the worst sample's. */
bool pass_run(struct instance *instance, struct pass *pass, struct gate_verdict *verdict);

#endif
