/* ggml's MUL_MAT and MUL_MAT_ID, as the plug-in's products of dense matrices. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_PRODUCTS_H
#define QB_BENCH_BACKENDS_ACCELERATOR_PRODUCTS_H

#include "bench/backends/accelerator/imports.h"
#include "bench/backends/accelerator/plugin.h"

enum { MAX_SIBLINGS = 4 };

/* Nodes that differ only in their weights, such as a layer's gate and up. */
struct siblings {
    size_t count;
    const struct ggml_tensor *nodes[MAX_SIBLINGS];
    void *const *prepared[MAX_SIBLINGS]; /* the matrices of each */
};

/* Memory that grows to fit. */
struct scratch {
    void *memory;
    size_t bytes;
};

bool scratch_reserve(struct scratch *scratch, size_t bytes, struct qb_error *error);

/* Set `session` and `crew`; zero the rest. */
struct multiplier {
    struct session *session;
    struct crew *crew;
    struct scratch lists, values;
};

bool multiplier_run(struct multiplier *multiplier, const struct siblings *siblings,
                    struct qb_error *error);
void multiplier_close(struct multiplier *multiplier);

#endif
