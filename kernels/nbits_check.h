/* Holding the `nbits` layout to the GGUF blocks that it came from, value for value. Plain scalar
 * code that shares nothing with the repack, the gather or the kernels. */
#ifndef QB_KERNELS_NBITS_CHECK_H
#define QB_KERNELS_NBITS_CHECK_H

#include "kernels/nbits.h"

/* What a repack cost. Zero it first; each check adds to it. */
struct qb_nbits_loss {
    double max_error; /* infinite if a finite value was lost */
    double squared_errors, squared_values;
};

/* The root mean square of the errors, over that of the values. */
double qb_nbits_relative_error(const struct qb_nbits_loss *loss);

/* Checks `count` values that were read from a matrix of this fidelity against `blocks`:
 *
 *     LOSSLESS     equal, though a zero may change its sign and a NaN its payload
 *     AFFINE       within 4 * 2^-24 * (|s * q| + |o|) of s * q - o: three roundings
 *     REQUANTIZED  within half a step, which is 1/254 of the largest of the block's 32
 *
 * The last two may lose a whole block that holds an infinity or a NaN. `first` numbers the first
 * value, for the message. */
bool qb_nbits_check_values(enum qb_nbits_fidelity fidelity, const float *values,
                           const struct qb_type *type, const void *blocks, size_t first,
                           size_t count, struct qb_nbits_loss *loss, struct qb_error *error);

/* The same for the `count` elements of `matrix` from `first`, read as the operators define them,
 * and for the padding of their rows' zero points. `blocks` holds only those elements. */
bool qb_nbits_check(const struct qb_nbits *matrix, const struct qb_type *type, const void *blocks,
                    size_t first, size_t count, struct qb_nbits_loss *loss, struct qb_error *error);

#endif
