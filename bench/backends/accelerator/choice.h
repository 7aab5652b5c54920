/* What to leave to ggml although we could compute it: whatever is likely to get slower with us, or
 * else what $QUANTBENCH_LEAVE names. */
#ifndef QB_BENCH_BACKENDS_ACCELERATOR_CHOICE_H
#define QB_BENCH_BACKENDS_ACCELERATOR_CHOICE_H

#include "bench/backends/accelerator/imports.h"

/* Reads the variable. Call it before the rest. */
bool choice_read(struct qb_error *error);

bool choice_leaves_weights(const struct ggml_tensor *weights);
bool choice_leaves_attention(void);

/* Why something has been left, as a clause; or NULL. */
const char *choice_reason(void);

#endif
