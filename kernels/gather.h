/* Embedding look-up: chosen rows of a matrix, as f32. */
#ifndef QB_KERNELS_GATHER_H
#define QB_KERNELS_GATHER_H

#include "kernels/nbits.h"
#include "kernels/tensor.h"

/* out[i] = row ids[i] of `table`, for `count` ids. An id beyond the table is refused before
 * anything is written. */
bool qb_nbits_gather(const struct qb_nbits *table, const uint32_t *ids, size_t count, float *out,
                     struct qb_error *error);

/* The same from a matrix in layout `rows` or `nbits`, with the instructions that `features` allows.
 */
bool qb_gather(const struct qb_tensor *table, const uint32_t *ids, size_t count, float *out,
               unsigned features, struct qb_error *error);

#endif
