/* The last check before ggml gets our device. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_TRIAL_H
#define QB_BENCH_BACKENDS_ACCELERATOR_TRIAL_H

#include "bench/backends/accelerator/imports.h"

/* Has ggml load and multiply one small matrix, on this device and on its CPU backend. Fails if the
 * products differ. It starts no thread. */
bool trial_product(struct ggml_backend_device *device, struct qb_error *error);

#endif
