/* Ground truth for layouts: where each byte belongs, worked out one byte at a time. */
#ifndef QB_BENCH_GATE_PLACEMENT_H
#define QB_BENCH_GATE_PLACEMENT_H

#include "kernels/tensor.h"

/* Whether a matrix in any layout holds the bytes of the same matrix in `rows`, each in its place.
 */
bool gate_check_placement(const struct qb_tensor *matrix, const uint8_t *rows,
                          struct qb_error *error);

#endif
