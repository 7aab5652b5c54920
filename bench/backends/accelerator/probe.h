/* Whether the program's ggml is one that we can live in. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_PROBE_H
#define QB_BENCH_BACKENDS_ACCELERATOR_PROBE_H

#include "bench/backends/accelerator/imports.h"

/* Sets `layout`. ggml is given no object of ours until this has passed. */
bool probe_ggml(struct qb_error *error);

/* The last check before ggml gets our device: has it load and multiply one small matrix, there and
 * on its CPU backend. Fails if the products differ. It starts no thread. */
bool probe_product(struct ggml_backend_device *device, struct qb_error *error);

#endif
