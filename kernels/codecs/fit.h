/* Choosing scales and codes, for the quantizers. The results are the same on every machine.
 * A group has a multiple of 8 values, and at most 32. NaN gets the lowest code. */
#ifndef QB_KERNELS_CODECS_FIT_H
#define QB_KERNELS_CODECS_FIT_H

#include <stddef.h>
#include <stdint.h>

/* The multiples of the scale that codes 0, 1, ... stand for. */
struct qb_levels {
    float lowest, highest;
    const int8_t *table; /* 16 rising levels; NULL for every integer in the range */
};

/* value = level * scale - minimum */
struct qb_fit {
    float scale, minimum;
};

/* The value of the largest magnitude, with its sign. */
float qb_extreme(const float *values, size_t count);

/* The fit that puts the least value on level 0 and the greatest on level `highest`. */
struct qb_fit qb_fit_range(const float *values, size_t count, float highest);

/* Least-squares fits: of a scale alone, and of a scale and a minimum that are not negative. */
float qb_fit_scale(const float *values, size_t count, const struct qb_levels *levels);
struct qb_fit qb_fit_affine(const float *values, size_t count, float highest);

/* The nearest code to each value. */
void qb_choose_codes(const float *values, size_t count, const struct qb_levels *levels,
                     struct qb_fit fit, uint8_t *codes);

/* Quantizes 256 values in groups of `group`. Each group has a signed scale of `scale_bits`, which
 * counts the f16 stored at `half`; `scales` gets them plus 2^(scale_bits - 1). */
void qb_fit_super_block(const float *values, size_t group, const struct qb_levels *levels,
                        unsigned scale_bits, uint8_t *half, uint8_t *scales, uint8_t *codes);

#endif
