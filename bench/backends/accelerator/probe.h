/* Whether the program's ggml is one that we can live in. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_PROBE_H
#define QB_BENCH_BACKENDS_ACCELERATOR_PROBE_H

#include "kernels/error.h"

/* Sets `layout`. ggml is given no object of ours until this has passed. */
bool probe_ggml(struct qb_error *error);

#endif
