/* ggml's FLASH_ATTN_EXT, as the plug-in's attention. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_ATTENTION_H
#define QB_BENCH_BACKENDS_ACCELERATOR_ATTENTION_H

#include "bench/abi/quantbench_backend.h"
#include "bench/backends/accelerator/imports.h"

/* False for a node that asks for more than the struct can say. A tensor that has no memory yet gets
 * a pointer that must not be followed. */
bool attention_of(const struct ggml_tensor *node, struct qb_attention *attention);

/* With `-fa auto`, a new llama.cpp context first schedules trial graphs of one token a sequence. It
 * switches flash attention off unless that lands on the CPU's device, so we must decline it there.
 * The trials are over with the first graph that has another count of tokens, or that is computed.
 * Zero this for each context. */
struct trials {
    /* Of the first node. Within a graph, layers may differ in their heads, or pass some heads off
     * as sequences; so only a change in both is another graph. */
    size_t tokens, queries;
    bool are_over;
};

/* To be shown every attention that the scheduler asks about. */
bool may_be_trial(struct trials *trials, const struct ggml_tensor *node);

#endif
