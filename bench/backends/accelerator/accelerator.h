/* What libggml-quantbench.so offers to quantbench itself, beside ggml's entry point. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_ACCELERATOR_H
#define QB_BENCH_BACKENDS_ACCELERATOR_ACCELERATOR_H

#include "bench/abi/quantbench_backend.h"
#include "kernels/error.h"

#define ACCELERATOR_NAME "quantbench"

struct ggml_tensor;

struct accelerator {
    /* What ggml's entry point does first, with the reason for a refusal. Returns the plug-in that
     * $QUANTBENCH_BACKEND names, or NULL. The library then keeps quiet about what it takes. */
    const struct qb_backend *(*start)(struct qb_error *error);
    /* The plug-in's plan for m tokens. False if it does not multiply these weights. */
    bool (*describe)(const struct ggml_tensor *weights, size_t m, struct qb_plan *plan);
    /* False unless the node is the attention that the plug-in last computed for this thread. */
    bool (*describe_attention)(const struct ggml_tensor *node, struct qb_attention *attention,
                               struct qb_attention_plan *plan);
};

__attribute__((visibility("default"))) extern const struct accelerator qb_accelerator;

#endif
