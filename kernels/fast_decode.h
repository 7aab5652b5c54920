/* SIMD decoding for loaders. It gives the bits of the reference codecs, by other code. */
#ifndef QB_KERNELS_FAST_DECODE_H
#define QB_KERNELS_FAST_DECODE_H

#include "kernels/types.h"

/* Decodes `count` values of `from`, a whole number of blocks, into `out` as F32, F16 or BF16,
 * with the instructions that `features` allows. Both buffers may have any alignment. */
void qb_fast_decode(const struct qb_type *from, const void *blocks, size_t count,
                    const struct qb_type *to, void *out, unsigned features);

#endif
